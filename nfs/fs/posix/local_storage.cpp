#include <fmt/format.h>
#include <rdmarpc/nfs_posix.h>
#include <sys/statvfs.h>

#include "nfs/fs/posix/mount_table.h"
#include "nfs/fs/posix/posix_file_system.h"
#include "proto/text.h"

namespace rdmarpc::nfs {

LocalStorage::LocalStorage(const std::string& secret_file, posix::Log log) {
  if (access("/proc/self/fd", F_OK) != 0) throw std::runtime_error("exports need /proc mounted");
  if (!log) log = [](LogLevel /*level*/, std::string_view /*message*/) {};
  host_ = std::make_shared<posix::Host>(posix::place_of(secret_file), std::move(log));
  umask(0);
  if (!posix::can_switch_users()) {
    host_->log(LogLevel::kWarning,
               fmt::format("without CAP_SETUID and CAP_SETGID, every caller acts as this daemon's "
                           "user (uid {}), whoever it says it is",
                           geteuid()));
  } else if (!posix::can_pass_permissions()) {
    host_->log(LogLevel::kWarning,
               "without CAP_DAC_OVERRIDE, handles can go stale, and an owner cannot write a file "
               "that is read-only");
  }
}

std::vector<std::string> LocalStorage::mount_points() try {
  // By name, since to ask a file system anything could hang, or set off an automount.
  constexpr auto kNotStorage = std::to_array<std::string_view>(
      {"autofs",     "binfmt_misc", "bpf",      "cgroup",   "cgroup2", "configfs",
       "debugfs",    "devpts",      "devtmpfs", "efivarfs", "fusectl", "hugetlbfs",
       "mqueue",     "nfsd",        "nsfs",     "proc",     "pstore",  "rpc_pipefs",
       "securityfs", "selinuxfs",   "sysfs",    "tracefs"});
  std::set<std::string> paths;
  for (const posix::Mounted& mount : posix::read_mount_table()) {
    paths.erase(mount.path);  // It hides what was mounted there.
    if (std::ranges::count(kNotStorage, mount.type) == 0) paths.insert(mount.path);
  }
  return {paths.begin(), paths.end()};
} catch (const posix::Failure& error) {
  throw std::runtime_error(fmt::format("cannot read the table of mounts: {}", error.what()));
}

LocalDirectory LocalStorage::open(const std::string& path) const { return open(path, {}); }

LocalDirectory LocalStorage::open(const std::string& path, const LocalOptions& options) const try {
  const auto files = std::make_shared<posix::PosixFileSystem>(host_, path, options);
  const posix::Tree& tree = files->tree();
  const posix::Node& root = tree.root();
  if (tree.hides(root)) throw std::runtime_error("it is the state directory, which holds a secret");
  if (!root.try_descend(".") && errno == ENOSYS) throw std::runtime_error("it needs Linux 5.8");
  if (!tree.traits().has_lasting_inodes) {
    host_->log(
        LogLevel::kWarning,
        fmt::format("the handles of {} go stale at a restart, and clients must then mount "
                    "again: {}",
                    in_quotes(path),
                    tree.traits().is_fuse
                        ? "FUSE's inode numbers may not last. If they do, as on GlusterFS, "
                          "set 'stable_inodes' (--stable-inodes)"
                        : "its overlay has layers on several file systems, and lacks xino=on"));
  } else if (!tree.sees_replacement() && !options.stable_inodes) {
    host_->log(LogLevel::kWarning,
               fmt::format("the file system of {} gives no handles or birth times, so a new file "
                           "can answer to the handle of a removed one",
                           in_quotes(path)));
  }
  struct statvfs disk{};
  const bool is_read_only = fstatvfs(root.fd(), &disk) == 0 && (disk.f_flag & ST_RDONLY) != 0;
  return {files,
          root.location(),
          root.device(),
          is_read_only,
          (root.status().stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0,
          tree.traits().disk,
          tree.traits().volume};
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("cannot export {}: {}", in_quotes(path), error.what()));
}

}  // namespace rdmarpc::nfs
