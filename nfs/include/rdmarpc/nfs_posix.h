// This host's own directories, as file systems to export. Link rdmarpc::nfs_server.
#pragma once

#include <rdmarpc/nfs_file_system.h>
#include <rdmarpc/server.h>

namespace rdmarpc::nfs {

namespace posix {
struct Host;
}

/// What only an administrator can know about a directory's file system. A plain value.
struct LocalOptions {
  /// For FUSE: each file keeps its inode number for good, and no other file ever gets it. Without
  /// this, FUSE's handles go stale at a restart.
  bool stable_inodes = false;
  /// Other hosts change the files too. It is assumed of FUSE and of the known cluster file systems.
  bool shared = false;
  friend bool operator==(const LocalOptions&, const LocalOptions&) = default;
};

struct LocalDirectory {
  std::shared_ptr<FileSystem> files{};
  std::string real_path{};  ///< Without symbolic links.
  std::uint64_t device = 0;
  bool is_on_read_only_mount = false;
  bool is_mount_root = false;
  std::string disk{};  ///< For Export::disk.
  /// Tells its file system from others that could be mounted in its place, where FileIds alone may
  /// not. See Export::salt.
  std::string volume{};
};

/// What all local directories share, such as the files that are kept open. A process needs one.
///
/// It sets the process's umask to 0. A thread that runs a method of one of its file systems acts as
/// the caller, if the process may, and keeps that identity for its file access afterwards. So do
/// not give the server's workers other work on files.
///
/// Threads: any number may use it at once. Its file systems may outlive it.
class RDMARPC_API LocalStorage {
 public:
  /// No file system shows `secret_file` or its directory, or lets a caller move what leads to them.
  /// It may be empty. `log` is for any thread. Throws std::runtime_error.
  LocalStorage(const std::string& secret_file, std::function<void(LogLevel, std::string_view)> log);

  /// The files below `path`. A mount point among them shows as an empty directory. Throws
  /// std::runtime_error.
  [[nodiscard]] LocalDirectory open(const std::string& path) const;
  [[nodiscard]] LocalDirectory open(const std::string& path, const LocalOptions& options) const;
  /// Where this host has storage mounted: not /proc and its like. Throws std::runtime_error.
  static std::vector<std::string> mount_points();

 private:
  std::shared_ptr<posix::Host> host_;
};

}  // namespace rdmarpc::nfs
