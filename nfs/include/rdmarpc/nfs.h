// An NFS version 3 client (RFC 1813) that needs no mount. Link rdmarpc::nfs.
#pragma once

#include <compare>
#include <functional>

#include <rdmarpc/client.h>
#include <rdmarpc/nfs_types.h>

namespace rdmarpc::nfs {

namespace detail {
class Connection;
class WritePipeline;
}  // namespace detail
class AsyncMount;

/// Names a file to its server. A plain value, as are the structs below.
using Handle = std::vector<std::byte>;

struct File {
  Handle handle{};
  Attributes attributes{};
};

struct Entry {
  std::string name{};   ///< Any bytes but '/' and NUL, and never empty, "." or "..".
  Result<File> file{};  ///< A directory may be readable and yet not searchable.
};

/// The parts of scheme://HOST[:PORT]/absolute/path[?query].
struct RDMARPC_API Location {
  std::string server{};  ///< The URL without its path.
  std::string path{};    ///< With its %XX decoded.

  static Result<Location> parse(std::string_view url);
  /// Writes a path or a name as a URL takes it.
  static std::string encode(std::string_view path);
};

struct MountOptions {
  /// Without credentials, calls carry the process's user and groups. Only AsyncMount takes a loop.
  ClientOptions client{.privileged_port = true};
  /// The TCP port of MOUNT. With 0, MOUNT is tried beside NFS, then at the port that the server's
  /// rpcbind gives, then at 20048.
  std::uint16_t mount_port = 0;
  /// How much one transfer keeps in flight. The default fits the usual limit on locked memory.
  std::size_t window_bytes = std::size_t{4} << 20;
};

/// How large a file system is. What is available is the part of the free that this caller may use.
struct Space {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t available_bytes = 0;
  std::uint64_t total_files = 0;
  std::uint64_t free_files = 0;
  std::uint64_t available_files = 0;
};

struct ListedExport {
  std::string path{};
  std::vector<std::string> clients{};  ///< In the server's own words. None means everyone.
};

/// What the server's MOUNT service says that it exports. `server` is a URL with no path. It blocks.
RDMARPC_API Result<std::vector<ListedExport>> list_exports(std::string_view server,
                                                           const MountOptions& options = {});

/// What create() does about a regular file that has the name already.
enum class IfExists : std::uint8_t { kFail, kKeep, kTruncate };
/// Whether find() follows a symbolic link at the end of its path.
enum class LastLink : std::uint8_t { kFollow, kKeep };

/// Pipelined writes to one file. It keeps what the server has not yet committed, and writes that
/// again if the server has lost it. Between two commits, the ranges must not overlap. After an
/// error, every function returns that error. Destroying it waits for the calls in flight.
///
/// Threads: any, one at a time.
class RDMARPC_API Writer {
 public:
  /// Fills the memory, unless its data ends first, and returns how much it filled.
  using Source = std::function<std::size_t(MutableBytes)>;

  Writer(Writer&& other) noexcept;
  Writer& operator=(Writer&& other) noexcept;
  ~Writer();

  /// `data` is not copied: it must stay unchanged until commit() returns or this is destroyed.
  Result<> write(std::uint64_t offset, Bytes data);
  /// Writes all that `source` gives, in about 40 MiB of memory, and returns how much that was.
  Result<std::uint64_t> write_from(std::uint64_t offset, const Source& source);
  /// All that was written is on the server's disk when this succeeds.
  Result<> commit();

 private:
  friend class Mount;
  explicit Writer(std::unique_ptr<detail::WritePipeline> pipeline);
  std::unique_ptr<detail::WritePipeline> pipeline_;
};

/// One export of a server. Every function blocks, and asks the server. A call is sent again when
/// its connection is lost, and while the server answers NFS3ERR_JUKEBOX. What the server refuses is
/// ErrorKind::kFailed. Of several addresses, a change of names or of a size is never repeated on
/// another: it fails with kDisconnected, and may have run.
///
/// Threads: any number may use it at once. Copies share the connection.
class RDMARPC_API Mount {
 public:
  /// Mounts the export that holds the location's path, which need not exist. If the server lists
  /// no such export, this is the shortest part of the path that it lets us mount.
  static Result<Mount> open(const Location& location, const MountOptions& options = {});

  [[nodiscard]] const std::string& export_path() const { return export_path_; }
  [[nodiscard]] const Handle& root() const { return root_; }
  [[nodiscard]] ClientStatistics statistics() const;
  /// What this is a layer on, with its cache off. It is in <rdmarpc/nfs_async.h>.
  [[nodiscard]] const AsyncMount& async() const;

  /// `path` is absolute on the server, or relative to the export. Symbolic links are followed as
  /// far as they stay inside the export.
  [[nodiscard]] Result<File> find(std::string_view path, LastLink last = LastLink::kFollow) const;
  [[nodiscard]] Result<File> look_up(const Handle& directory, std::string_view name) const;
  [[nodiscard]] Result<Attributes> stat(const Handle& file) const;
  /// Of the file system that has the file.
  [[nodiscard]] Result<Space> space(const Handle& file) const;
  /// Whether the server would let this caller change the file's data.
  [[nodiscard]] Result<bool> may_write(const Handle& file) const;
  /// Through NFS_ACL. If the server lacks that, the code is std::errc::operation_not_supported, and
  /// the file may have an ACL all the same.
  [[nodiscard]] Result<Acl> access_acl(const Handle& file) const;
  /// In the server's order, as the pages arrive, and each name once.
  Result<> list(const Handle& directory, const std::function<void(Entry)>& visit) const;
  [[nodiscard]] Result<std::string> read_link(const Handle& link) const;

  /// Fills `buffer`, unless the file ends first, and returns how much it filled. The rest of the
  /// buffer may be changed.
  [[nodiscard]] Result<std::size_t> read(const Handle& file, std::uint64_t offset,
                                         MutableBytes buffer) const;
  /// Gives `sink` the whole file, in order. The size in its attributes is only a hint.
  Result<> read_to(const File& file, const std::function<void(Bytes)>& sink) const;
  [[nodiscard]] Writer writer(const Handle& file) const;
  /// Writes and commits.
  [[nodiscard]] Result<> write(const Handle& file, std::uint64_t offset, Bytes data) const;

  // NOLINTBEGIN(modernize-use-nodiscard): released programs must compile without new warnings.
  /// No umask is applied to a mode.
  Result<File> create(const Handle& directory, std::string_view name, std::uint32_t mode = 0644,
                      IfExists existing = IfExists::kFail) const;
  Result<File> make_directory(const Handle& parent, std::string_view name,
                              std::uint32_t mode = 0755) const;
  Result<File> make_symlink(const Handle& directory, std::string_view name,
                            std::string_view target) const;
  // NOLINTEND(modernize-use-nodiscard)
  [[nodiscard]] Result<> set_attributes(const Handle& file, const Changes& changes) const;
  /// This sets the mode too. It is not for directories.
  [[nodiscard]] Result<> set_access_acl(const Handle& file, const Acl& acl) const;
  [[nodiscard]] Result<> rename(const Handle& from_directory, std::string_view from_name,
                                const Handle& to_directory, std::string_view to_name) const;
  [[nodiscard]] Result<> remove(const Handle& directory, std::string_view name) const;
  [[nodiscard]] Result<> remove_directory(const Handle& parent, std::string_view name) const;

 private:
  Mount() = default;
  std::shared_ptr<detail::Connection> connection_;
  std::string export_path_;
  Handle root_;
};

}  // namespace rdmarpc::nfs
