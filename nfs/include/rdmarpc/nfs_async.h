// The asynchronous NFS version 3 client. Link rdmarpc::nfs.
#pragma once

#include <rdmarpc/nfs.h>
#include <rdmarpc/nfs_pending.h>

namespace rdmarpc::nfs {

namespace detail {
class MountCore;
class DirectoryWalk;
}  // namespace detail

/// Says which file an operation is for. A plain value.
class Place {
 public:
  enum class Kind : std::uint8_t { kPath, kHandle, kEntry };

  /// Absolute on the server, or relative to the path that was mounted. Symbolic links are followed
  /// as far as they stay inside the export.
  Place(std::string path) : kind_(Kind::kPath), text_(std::move(path)) {}
  Place(std::string_view path) : Place(std::string(path)) {}
  Place(const char* path) : Place(std::string(path)) {}
  Place(Handle file) : kind_(Kind::kHandle), handle_(std::move(file)) {}
  /// One name in a directory. A symbolic link there is not followed.
  Place(Handle directory, std::string_view name)
      : kind_(Kind::kEntry), handle_(std::move(directory)), text_(name) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const Handle& handle() const { return handle_; }
  /// The path, or the name.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Kind kind_;
  Handle handle_;
  std::string text_;
};

/// For names, attributes and links' targets. Data is never cached. A plain value.
struct CacheOptions {
  /// How long another client's change may go unseen, except by opening. 0 turns the cache off.
  std::chrono::nanoseconds time = std::chrono::seconds(3);
  /// The most memory that it takes. What was used least recently goes first.
  std::size_t bytes = std::size_t{32} << 20;
  /// Opening asks the server for the file's name and attributes: close-to-open consistency.
  bool revalidates_on_open = true;
};

enum class Creation : std::uint8_t { kNever, kIfMissing, kExclusive };

/// A plain value.
struct OpenOptions {
  Creation create = Creation::kNever;
  bool truncate = false;
  std::uint32_t mode = 0644;  ///< For a new file. No umask is applied.
};

/// What the server and MountOptions::window_bytes allow. A plain value.
struct Limits {
  std::uint32_t read_bytes = 0;  ///< For one call. Larger reads and writes take several.
  std::uint32_t write_bytes = 0;
  std::uint32_t list_bytes = 0;
  std::uint64_t file_bytes = 0;
  std::size_t window_bytes = 0;

  /// How many calls of this size one transfer keeps in flight.
  [[nodiscard]] std::size_t depth(std::size_t bytes) const {
    return std::clamp<std::size_t>(window_bytes / bytes, 1, kMostDepth);
  }
  static constexpr std::size_t kMostDepth = 64;
};

/// A directory that is being read.
///
/// Threads: any, with one next() at a time.
class RDMARPC_API DirectoryPages {
 public:
  /// Some more entries, in the server's order and each name once. None means the end. After an
  /// error, it gives that error.
  [[nodiscard]] Pending<std::vector<Entry>> next() const;

 private:
  friend class AsyncMount;
  DirectoryPages() = default;
  std::shared_ptr<detail::MountCore> core_;
  std::shared_ptr<detail::DirectoryWalk> walk_;
};

/// One export of a server. The operations are those of Mount, which has their details.
///
/// Threads: any number may use it at once, but none while it is moved or destroyed. Callbacks run
/// and coroutines resume on the client's threads or on its EventLoop, where they must not block or
/// throw. In a child of fork(), every operation on the parent's mount fails with ECHILD.
class RDMARPC_API AsyncMount {
 public:
  /// Blocks, and mounts as Mount::open() does. `options.client` may have an EventLoop.
  static Result<AsyncMount> connect(const Location& location, const MountOptions& options = {},
                                    const CacheOptions& cache = {});
  static Result<AsyncMount> connect(std::string_view url, const MountOptions& options = {},
                                    const CacheOptions& cache = {});

  AsyncMount(AsyncMount&& other) noexcept;
  AsyncMount& operator=(AsyncMount&& other) noexcept;
  /// Cancels all operations, and later ones on its files too, as Client::close() does.
  ~AsyncMount();

  [[nodiscard]] const std::string& export_path() const;
  [[nodiscard]] const Handle& root() const;
  [[nodiscard]] const Limits& limits() const;
  /// To register memory, and for statistics and the state of the addresses.
  [[nodiscard]] Client& client() const;
  /// Completes the operation with kCancelled soon, unless its outcome is already known.
  void cancel(OperationId id) const;

  /// Opens a regular file. The server checks permissions at each read and write, not here.
  [[nodiscard]] Pending<OpenFile> open(Place file, const OpenOptions& options = {}) const;
  /// The same for a file that is already known, with no call.
  [[nodiscard]] OpenFile attach(File file) const;
  /// Opens, reads and closes a file, and gives its size. One that does not fit fails with EFBIG.
  [[nodiscard]] Pending<std::size_t> read_file(Place file, MutableBytes buffer) const;

  /// The file's handle and attributes.
  [[nodiscard]] Pending<File> find(Place file, LastLink last = LastLink::kFollow) const;
  [[nodiscard]] Pending<Space> space(Place file) const;
  [[nodiscard]] Pending<bool> may_write(Place file) const;
  [[nodiscard]] Pending<Acl> access_acl(Place file) const;
  [[nodiscard]] Pending<std::string> read_link(Place link) const;
  [[nodiscard]] Pending<std::vector<Entry>> list(Place directory) const;
  /// For a directory that is too large to wait for.
  [[nodiscard]] DirectoryPages list_in_pages(Handle directory) const;

  /// Where these make, move or remove a name, the Place must have one: a handle alone does not.
  [[nodiscard]] Pending<File> create(Place name, std::uint32_t mode = 0644,
                                     IfExists existing = IfExists::kFail) const;
  [[nodiscard]] Pending<File> make_directory(Place name, std::uint32_t mode = 0755) const;
  [[nodiscard]] Pending<File> make_symlink(Place name, std::string target) const;
  /// Gives `file` one more name.
  [[nodiscard]] Pending<> link(Place file, Place name) const;
  [[nodiscard]] Pending<> rename(Place from, Place to) const;
  [[nodiscard]] Pending<> remove(Place name) const;
  [[nodiscard]] Pending<> remove_directory(Place name) const;
  [[nodiscard]] Pending<> set_attributes(Place file, const Changes& changes) const;
  [[nodiscard]] Pending<> set_access_acl(Place file, Acl acl) const;

 private:
  explicit AsyncMount(std::shared_ptr<detail::MountCore> core);
  std::shared_ptr<detail::MountCore> core_;
};

}  // namespace rdmarpc::nfs
