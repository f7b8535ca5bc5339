#include "nfs/fs/posix/traits.h"

#include <fmt/format.h>
#include <linux/btrfs.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "nfs/fs/posix/directory_reader.h"
#include "nfs/fs/posix/mount_table.h"
#include "proto/text.h"

namespace rdmarpc::nfs::posix {
namespace {

using namespace std::chrono_literals;

constexpr auto kSharedTypes = std::to_array<std::string_view>(
    {"9p", "beegfs", "ceph", "cifs", "gfs2", "gpfs", "lustre", "nfs", "nfs4", "ocfs2", "smb3"});

/// A later mount hides all that was at or below its path.
Mounted mount_of(const std::string& path) {
  Mounted found;
  for (Mounted& each : read_mount_table()) {
    if (each.path == path || !path_below(each.path, path).empty()) found = std::move(each);
  }
  return found;
}

/// Its offsets counted the entries until Linux 6.6, and could skip or repeat some until 6.14.
bool tmpfs_has_stable_offsets() {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, "6.14") >= 0;
}

/// Only then does a directory's own entry have its inode number (the kernel's overlayfs.rst,
/// "Inode properties").
bool has_one_space_of_inodes(const Node& overlay) {
  DirectoryReader reader(overlay);
  while (const dirent* const entry = reader.next()) {
    if (std::string_view(entry->d_name) == ".") return entry->d_ino == overlay.inode();
  }
  return false;
}

/// No call tells it. But where there is FIEMAP, that refuses to start beyond it.
std::uint64_t largest_file(const Node& root) {
  const Descriptor directory = root.try_open(O_RDONLY);
  const auto error_at = [&](std::uint64_t offset) {
    fiemap range;  // NOLINT(*-member-init): braces would make its flexible array an empty one.
    std::memset(&range, 0, sizeof range);
    range.fm_start = offset;
    range.fm_length = 1;
    return ioctl(directory.get(), FS_IOC_FIEMAP, &range) == 0 ? 0 : errno;
  };
  if (error_at(INT64_MAX - 1) != EFBIG || error_at(0) != 0) return INT64_MAX;
  std::uint64_t last_offset = 0;
  for (std::uint64_t step = std::uint64_t{1} << 62; step > 0; step /= 2) {
    if (error_at(last_offset + step) == 0) last_offset += step;
  }
  return last_offset + 1;
}

LimitsResult limits_of(const Node& root, long magic) {
  if (magic == MSDOS_SUPER_MAGIC || magic == EXFAT_SUPER_MAGIC) {
    const bool is_exfat = magic == EXFAT_SUPER_MAGIC;
    return {.max_file_bytes = is_exfat ? std::uint64_t{INT64_MAX} : UINT32_MAX,
            .time_step = is_exfat ? 10ms : 2000ms,
            .has_links = false,
            .has_symlinks = false,
            .ignores_case = true};
  }
  // Nobody can set this time, so it is a whole second only where all times are.
  const bool has_whole_seconds = root.status().stx_ctime.tv_nsec == 0;
  return {.max_file_bytes = largest_file(root),
          .time_step = has_whole_seconds ? 1'000'000'000ns : 1ns};
}

/// Subvolumes and datasets have device numbers of their own, but not disks.
std::string disk_of(const Node& root, const Mounted& mount) {
  if (mount.type == "zfs") return mount.source.substr(0, mount.source.find('/'));
  return mount.type == "btrfs" ? mount.source : std::to_string(root.device());
}

/// Only from what is the same at every mount, which f_fsid is not: it may hold a device's number.
std::string volume_of(const Node& root, const struct statfs& system) {
  const FileStatus& status = root.status();
  if (system.f_type == BTRFS_SUPER_MAGIC) {
    btrfs_ioctl_fs_info_args info{};
    checked(ioctl(opened(root.try_open(O_RDONLY)).get(), BTRFS_IOC_FS_INFO, &info));
    return fmt::format("uuid {:02x}", fmt::join(info.fsid, ""));
  }
  if ((system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC) &&
      (status.stx_mask & STATX_BTIME) != 0) {
    return fmt::format("born {}.{}", status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
  }
  if (system.f_type == SQUASHFS_MAGIC || system.f_type == EROFS_SUPER_MAGIC_V1 ||
      system.f_type == ISOFS_SUPER_MAGIC) {
    return fmt::format("image {} {} {}", status.stx_mtime.tv_sec, system.f_blocks, system.f_files);
  }
  return {};
}

}  // namespace

Traits::Traits(const Node& root, const LocalOptions& options) {
  struct statfs system{};
  checked(fstatfs(root.fd(), &system));
  const long magic = system.f_type;
  const Mounted mount = mount_of(root.location());
  name = fmt::format("{} ({}, mounted at {})", printable(mount.source), printable(mount.type),
                     in_quotes(mount.path));
  disk = disk_of(root, mount);
  volume = volume_of(root, system);
  is_overlay = magic == OVERLAYFS_SUPER_MAGIC;
  is_fuse = magic == FUSE_SUPER_MAGIC;
  is_gluster = is_fuse && mount.type == "fuse.glusterfs";
  is_shared = options.shared || is_fuse || std::ranges::count(kSharedTypes, mount.type) > 0;
  if (is_fuse) has_lasting_inodes = options.stable_inodes;
  if (is_overlay) has_lasting_inodes = has_one_space_of_inodes(root);
  if (is_overlay || is_fuse || magic == RAMFS_MAGIC) has_stable_offsets = is_gluster;
  if (magic == TMPFS_MAGIC) has_stable_offsets = tmpfs_has_stable_offsets();
  limits = limits_of(root, magic);
}

}  // namespace rdmarpc::nfs::posix
