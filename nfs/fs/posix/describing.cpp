// What a file or its file system is like.
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "nfs/fs/posix/posix_file_system.h"
#include "nfs/fs/posix/rights.h"

namespace rdmarpc::nfs::posix {

int PosixFileSystem::get_attributes(Operation& operation, const FileId& file, Metadata& result) {
  return as_caller(operation, [&] {
    const auto covered = tree_.mount_points().find(file);
    result = covered ? covered->attributes : to_metadata(tree_.open(file).status());
  });
}

int PosixFileSystem::set_attributes(Operation& operation, const FileId& file,
                                    const Changes& changes, std::optional<Time> if_changed_at,
                                    BeforeAndAfter& result) {
  return as_caller(operation, [&] {
    Node node = tree_.open(file);
    const std::shared_ptr<OpenFile> data =
        changes.size ? open_data(operation, node, file, Use::kWrite) : nullptr;
    {
      const InodeLocks::Guard guard(host_->locks, node);
      const Metadata before = before_change(node);
      require(!if_changed_at || *if_changed_at == before.changed, ECANCELED);
      if (!tree_.traits().is_shared) result.before = before;
      apply_changes(node, changes, data.get());
      result.after = after_change(node);
    }
    flush(node);
  });
}

int PosixFileSystem::check_access(Operation& operation, const FileId& file, int wanted,
                                  AccessResult& result) {
  return as_caller(operation, [&] {
    if (const auto covered = tree_.mount_points().find(file)) {
      const int by_mode = rights_by_mode(covered->attributes, operation.caller);
      result = {covered->attributes, covered->is_closed ? 0 : by_mode & ~W_OK};
      return;
    }
    const Node node = tree_.open(file);
    int granted = 0;
    if ((wanted & R_OK) != 0 && node.allows(R_OK)) granted |= R_OK;
    const int write_error =
        (wanted & W_OK) != 0 ? node.why_denied(node.is(S_IFDIR) ? W_OK | X_OK : W_OK) : EACCES;
    if (write_error == 0) granted |= W_OK;
    if ((wanted & X_OK) != 0 && may_run(node, operation.caller)) granted |= X_OK;
    result = {to_metadata(node.status()), granted, acting_uid(), write_error == EROFS};
  });
}

int PosixFileSystem::get_space(Operation& operation, const FileId& file, SpaceResult& result) {
  return as_caller(operation, [&] {
    const auto covered = tree_.mount_points().find(file);
    const Node node = tree_.open(covered ? root() : file);
    struct statvfs space{};
    checked(fstatvfs(node.fd(), &space));
    result = {.attributes = covered ? covered->attributes : to_metadata(node.status()),
              .total_bytes = space.f_blocks * space.f_frsize,
              .free_bytes = space.f_bfree * space.f_frsize,
              .available_bytes = space.f_bavail * space.f_frsize,
              .total_files = space.f_files,
              .free_files = space.f_ffree,
              .available_files = space.f_favail};
  });
}

int PosixFileSystem::get_limits(Operation& operation, const FileId& file, LimitsResult& result) {
  return as_caller(operation, [&] {
    const auto covered = tree_.mount_points().find(file);
    const Node node = tree_.open(covered ? root() : file);
    result = tree_.traits().limits;
    const auto lower = [&](std::uint32_t& limit, int name) {
      const long value = fpathconf(node.fd(), name);
      if (value >= 0 && value < limit) limit = static_cast<std::uint32_t>(value);
    };
    result.attributes = covered ? covered->attributes : to_metadata(node.status());
    lower(result.max_links, _PC_LINK_MAX);
    lower(result.max_name_bytes, _PC_NAME_MAX);
    result.has_xattrs =
        getxattr(tree_.root().proc_path().c_str(), "user.x", nullptr, 0) >= 0 || errno != ENOTSUP;
  });
}

}  // namespace rdmarpc::nfs::posix
