#pragma once

#include <nfs3.rdmarpc.h>
#include <rdmarpc/nfs.h>
#include <sys/resource.h>

#include <filesystem>
#include <mutex>

#include "daemon/nfs_exports.h"
#include "tests/nfs/capabilities.h"
#include "tests/support/data.h"

namespace rdmarpc::test {

namespace fs = std::filesystem;

/// A new directory that anyone may write.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const fs::path& parent = fs::temp_directory_path());
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();
  fs::path path;
};

void write_file(const fs::path& path, const Data& content = {});
Data read_file(const fs::path& path);

/// While it lives, every fsync() of the test program goes through `hook`, which returns an errno.
class FlushHook {
 public:
  explicit FlushHook(std::function<int(const fs::path&)> hook);
  FlushHook(const FlushHook&) = delete;
  FlushHook& operator=(const FlushHook&) = delete;
  ~FlushHook();
};

/// Lowers one of the process's limits while it lives.
class LowerLimit {
 public:
  LowerLimit(int resource, rlim_t value) : resource_(resource) {
    REQUIRE(getrlimit(resource_, &before_) == 0);
    const rlimit lower{value, before_.rlim_max};
    REQUIRE(setrlimit(resource_, &lower) == 0);
  }
  LowerLimit(const LowerLimit&) = delete;
  LowerLimit& operator=(const LowerLimit&) = delete;
  ~LowerLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

/// What serves the export's path: the real directory, the manual's example, or that example behind
/// a thread that answers later.
enum class Storage : std::uint8_t { kPosix, kMemory, kDeferring };

/// The NFS service, and a client that can send it anything.
class NfsRig {
 public:
  explicit NfsRig(std::string scheme = "iwarp", const std::function<void(NfsRig&)>& prepare = {});
  explicit NfsRig(Storage kind, std::string scheme = "iwarp");
  NfsRig(const NfsRig&) = delete;
  NfsRig& operator=(const NfsRig&) = delete;
  ~NfsRig() { stop(); }

  void stop();
  /// With `config` as it is now. The root's handle stays that of the first start.
  void restart();
  /// Serves the exports of `config` as it is now.
  void reload() { service_->prepare(config)(); }
  [[nodiscard]] const nfs::Service& service() const { return service_->service(); }
  /// Stops serving `files`.
  void serve_nothing() { own_service_->prepare({})(); }
  /// Closes the exports and opens them again, so that the server knows no names.
  void reopen_exports(Finding finding);
  [[nodiscard]] nfs::Mount mount(const fs::path& path) const;
  nfs_program_3_client nfs() { return nfs_program_3_client(*client, &caller); }
  [[nodiscard]] nfs::Handle handle_of(const std::string& path) const;
  nfsstat3 getattr(const nfs::Handle& file);
  /// It must succeed.
  TypedReply<WRITE3res> write(const nfs::Handle& file, Bytes data, stable_how stable);

  /// These reach a file of the export's top on the disk if it is there, and otherwise over NFS.
  void put(const std::string& name, const Data& content = {});
  [[nodiscard]] Data get(const std::string& name) const;
  void set_mode(const std::string& name, std::uint32_t mode);
  void erase(const std::string& name);

  std::shared_ptr<nfs::FileSystem> files;  ///< If set, it is served instead of the directory.
  TemporaryDirectory base;
  fs::path top = base.path / "export";
  config::Config config;
  ServerOptions options{.workers = 256};
  AuthSys caller{.uid = geteuid(), .gid = getegid()};
  std::optional<Server> server;
  std::string url;
  std::optional<Client> client;
  nfs::Handle root;

 private:
  /// One mount of `top`, for the helpers above.
  const nfs::Mount& own_mount() const;

  mutable std::optional<nfs::Mount> own_mount_;
  std::string scheme_;
  std::optional<NfsExports> service_;
  std::optional<nfs::Service> own_service_;  ///< For `files`.
};

inline diropargs3 at(const nfs::Handle& directory, std::string_view name) {
  return {AsOpaque{directory}, AsOpaque{std::as_bytes(std::span(name))}};
}

template <typename T>
nfsstat3 status(TypedCall<T> call) {
  const TypedReply<T> reply = must(std::move(call).wait());
  return reply.results().status;
}

}  // namespace rdmarpc::test
