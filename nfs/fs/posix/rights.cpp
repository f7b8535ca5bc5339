#include "nfs/fs/posix/rights.h"

#include <sys/statvfs.h>

#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/local_acl.h"

namespace rdmarpc::nfs::posix {
namespace {

bool is_on_noexec_mount(const Node& node) {
  struct statvfs mount{};
  return fstatvfs(node.fd(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

/// The access check of acl(5). An Acl is sorted in the order in which its entries count.
bool acl_lets_run(const Acl& acl, const Attributes& file, const Credentials& user) {
  const auto is_member = [&](std::uint32_t group) {
    return user.gid == group || std::ranges::count(user.groups, group) > 0;
  };
  const bool mask_allows = (file.mode & S_IXGRP) != 0;
  bool has_group = false;
  for (const AclEntry& entry : acl) {
    const bool allows = (entry.permissions & X_OK) != 0;
    if (entry.tag == AclTag::kUser && entry.id == user.uid) return allows && mask_allows;
    if ((entry.tag == AclTag::kOwningGroup && is_member(file.gid)) ||
        (entry.tag == AclTag::kGroup && is_member(entry.id))) {
      if (allows) return mask_allows;
      has_group = true;
    }
  }
  return !has_group && (file.mode & S_IXOTH) != 0;
}

std::vector<gid_t> own_groups() {
  std::vector<gid_t> groups(static_cast<std::size_t>(checked(getgroups(0, nullptr))));
  checked(getgroups(static_cast<int>(groups.size()), groups.data()));
  return groups;
}

}  // namespace

bool may_run(const Node& node, const Credentials& caller) {
  if (node.allows(X_OK)) return true;
  const Metadata file = to_metadata(node.status());
  if (!node.is(S_IFREG) || (file.mode & 0111) == 0 || !is_on_noexec_mount(node)) return false;
  // The kernel has refused without a look at the file's rights.
  const std::vector<gid_t> groups = own_groups();
  const Credentials user{acting_uid(), can_switch_users() ? caller.gid : getegid(), groups};
  const std::optional<Acl> acl = read_local_acl(node.proc_path().c_str(), ACL_TYPE_ACCESS);
  if (!acl && errno != ENOTSUP) fail_with_errno();
  if (!acl || user.uid == 0 || user.uid == file.uid)
    return (rights_by_mode(file, user) & X_OK) != 0;
  return acl_lets_run(*acl, file, user);
}

}  // namespace rdmarpc::nfs::posix
