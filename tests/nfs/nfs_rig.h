#pragma once

#include <nfs3.rdmarpc.h>
#include <rdmarpc/nfs.h>

#include <filesystem>
#include <mutex>

#include "daemon/services/nfs/service.h"
#include "tests/support/data.h"

namespace rdmarpc::test {

namespace fs = std::filesystem;

/// A new directory that anyone may write.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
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

/// The NFS service on a real directory, and a client that can send it anything.
class NfsRig {
 public:
  explicit NfsRig(std::string scheme = "iwarp", const std::function<void(NfsRig&)>& prepare = {});
  NfsRig(const NfsRig&) = delete;
  NfsRig& operator=(const NfsRig&) = delete;
  ~NfsRig() { stop(); }

  void stop();
  /// With `config` as it is now. The root's handle stays that of the first start.
  void restart();
  [[nodiscard]] nfs::Mount mount(const fs::path& path) const;
  nfs_program_3_client nfs() { return nfs_program_3_client(*client, &caller); }
  [[nodiscard]] nfs::Handle handle_of(const std::string& path) const;
  nfsstat3 getattr(const nfs::Handle& file);
  TypedReply<WRITE3res> write(const nfs::Handle& file, Bytes data, stable_how stable);

  TemporaryDirectory base;
  fs::path top = base.path / "export";
  config::Config config;
  AuthSys caller{.uid = geteuid(), .gid = getegid()};
  std::optional<Server> server;
  std::string url;
  std::optional<Client> client;
  nfs::Handle root;

 private:
  std::string scheme_;
  std::optional<nfsd::Service> service_;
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
