// POSIX ACLs. The kernel checks who may set one, and that it is valid.
#include <sys/xattr.h>

#include "nfs/fs/posix/local_acl.h"
#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

/// Empty for a link, and on a file system that has no ACLs.
Acl acl_of(const Node& node, acl_type_t type) {
  if (type == ACL_TYPE_DEFAULT && !node.is(S_IFDIR)) return {};
  std::optional<Acl> acl = read_local_acl(node.proc_path().c_str(), type);
  if (!acl && errno != ENOTSUP) fail_with_errno();
  // A file with an ACL of another kind has more to its rights than its mode.
  require(acl || getxattr(node.proc_path().c_str(), "system.nfs4_acl", nullptr, 0) < 0, EOPNOTSUPP);
  return std::move(acl).value_or(Acl());
}

void put_acl(const Node& node, acl_type_t type, const Acl& acl) {
  const LocalAcl local = to_local_acl(acl);
  if (!local) fail_with_errno();
  checked(acl_set_file(node.proc_path().c_str(), type, local.get()));
}

void apply_acls(const Node& node, const AclChanges& changes) {
  std::optional<Acl> old_defaults;
  if (changes.defaults && (node.is(S_IFDIR) || !changes.defaults->empty())) {
    old_defaults = acl_of(node, ACL_TYPE_DEFAULT);
    put_acl(node, ACL_TYPE_DEFAULT, *changes.defaults);
  }
  if (!changes.access) return;
  try {
    const Acl& access = *changes.access;
    put_acl(node, ACL_TYPE_ACCESS, access.empty() ? acl_of_mode(node.status().stx_mode) : access);
  } catch (...) {
    if (old_defaults) if_possible([&] { put_acl(node, ACL_TYPE_DEFAULT, *old_defaults); });
    throw;
  }
}

}  // namespace

int PosixFileSystem::get_acls(Operation& operation, const FileId& file, AclResult& result) {
  return as_caller(operation, [&] {
    if (const auto covered = tree_.mount_points().find(file)) {
      result = {covered->attributes};
      return;
    }
    const Node node = tree_.open(file);
    result = {to_metadata(node.status()), acl_of(node, ACL_TYPE_ACCESS),
              acl_of(node, ACL_TYPE_DEFAULT)};
  });
}

int PosixFileSystem::set_acls(Operation& operation, const FileId& file, const AclChanges& changes,
                              std::optional<Metadata>& after) {
  return as_caller(operation, [&] {
    Node node = tree_.open(file);
    {
      const InodeLocks::Guard guard(host_->locks, node);
      node.refresh();
      apply_acls(node, changes);
      after = after_change(node);
    }
    flush(node);
  });
}

}  // namespace rdmarpc::nfs::posix
