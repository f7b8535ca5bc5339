// What every NFS procedure starts from. All of it throws Failure.
#pragma once

#include <rdmarpc/typed.h>

#include "nfs/fs/posix/inode_locks.h"
#include "nfs/fs/posix/open_files.h"

namespace rdmarpc::nfsd {

inline constexpr std::uint32_t kMaxTransfer = 1 << 20;

/// What all calls share.
struct Shared {
  Shared(const config::Config& config, const Log& log)
      : exports(config, log), verifier(log), files(verifier) {}

  CurrentExports exports;
  WriteVerifier verifier;
  OpenFiles files;
  InodeLocks locks;
};

/// The file that a handle names.
struct File {
  const Export& share;
  FileId id;
  Node node;
};

enum class Intent : std::uint8_t { kRead, kChange };

/// One call, on a worker.
class Call {
 public:
  Call(Shared& all, Request& given) : shared(all), request(given) {}

  /// Checks the handle and the export's rules, and makes the thread act as the caller.
  File open(const nfs_fh3& handle, Intent intent = Intent::kRead);
  File open_directory(const nfs_fh3& handle, Intent intent = Intent::kRead);
  /// Opens a regular file's data, if the caller may use it so.
  std::shared_ptr<OpenFile> open_data(const Export& share, const Node& node, const FileId& id,
                                      Intent intent);
  /// Makes a file of any type durable, with its attributes.
  void flush(const Export& share, const Node& node);

  /// In memory that lasts until the reply has gone.
  nfs_fh3 handle_of(const Export& share, const Node& node);
  /// Likewise. It is not zeroed.
  MutableBytes allocate(std::size_t size);

  Shared& shared;
  Request& request;
  std::shared_ptr<const Exports> exports = shared.exports.get();

 private:
  MutableBytes spare_;
};

/// One component, which may be "." or "..".
std::string checked_name(const filename3& name);

}  // namespace rdmarpc::nfsd
