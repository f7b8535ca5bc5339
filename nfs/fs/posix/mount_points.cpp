#include "nfs/fs/posix/mount_points.h"

#include <sys/mount.h>

#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/file_ids.h"
#include "nfs/fs/posix/mount_table.h"
#include "nfs/fs/posix/name_hash.h"

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::size_t kMostKnownPaths = 16384;

}  // namespace

MountPoints::MountPoints(const Node& root) : root_(root) {
  Descriptor clone(open_tree(root.fd(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH));
  if (clone) underside_.emplace(std::move(clone));
}

MountPoints::Covered MountPoints::at(const Node& directory, const std::string& name) {
  const std::string path = path_below(root_.location(), directory.location());
  require(!path.empty() || directory.same_as(root_), EACCES);
  return describe(path.empty() ? name : path + '/' + name);
}

std::optional<MountPoints::Covered> MountPoints::find(const FileId& id) {
  if (id.kind != kMountPoint) return std::nullopt;
  const std::string path = path_of(id.number);
  const Elevated elevated;
  Descriptor inner = root_.try_descend(path.c_str());
  if (!inner && is_shortage(errno)) fail_with_errno();
  require(inner ? Node(std::move(inner)).device() != root_.device() : errno == EXDEV, ESTALE);
  return describe(path);
}

std::string MountPoints::path_of(std::uint64_t number) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = paths_.find(number); known != paths_.end()) return known->second;
  }
  const std::string top = root_.location();
  for (const Mounted& mount : read_mount_table()) {
    if (std::string path = path_below(top, mount.path); hash_of(path) == number) return path;
  }
  throw Failure(ESTALE);
}

MountPoints::Covered MountPoints::describe(std::string path) {
  const Elevated elevated;
  FileStatus status = root_.status();
  if (Descriptor covered = underside_ ? underside_->try_descend(path.c_str()) : Descriptor()) {
    status = status_of(covered.get());
  } else {
    FileStatus mounted{};
    constexpr int kFlags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    const bool is_file = statx(root_.fd(), path.c_str(), kFlags, STATX_TYPE, &mounted) == 0 &&
                         (mounted.stx_mask & STATX_TYPE) != 0 && !S_ISDIR(mounted.stx_mode);
    status.stx_mode = is_file ? S_IFREG | 0644 : S_IFDIR | 0755;
    status.stx_nlink = is_file ? 1 : 2;
    status.stx_uid = status.stx_gid = 0;
    status.stx_size = status.stx_blocks = 0;
  }
  status.file_id = hash_of(path);
  const bool is_closed =
      !S_ISDIR(status.stx_mode) || root_.try_descend(path.c_str()) || errno != EXDEV;
  const std::scoped_lock lock(mutex_);
  if (paths_.size() >= kMostKnownPaths) paths_.clear();
  paths_.emplace(status.file_id, path);
  return {{.number = status.file_id, .kind = kMountPoint},
          to_metadata(status),
          std::move(path),
          is_closed};
}

}  // namespace rdmarpc::nfs::posix
