#include "nfs/fs/posix/local_acl.h"

#include <acl/libacl.h>

#include <algorithm>
#include <array>

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::array<acl_perm_t, 3> kEachPermission{ACL_READ, ACL_WRITE, ACL_EXECUTE};

bool is_named(AclTag tag) { return tag == AclTag::kUser || tag == AclTag::kGroup; }

std::optional<AclEntry> from_local(acl_entry_t local) {
  acl_tag_t tag = 0;
  acl_permset_t permissions = nullptr;
  if (acl_get_tag_type(local, &tag) != 0 || acl_get_permset(local, &permissions) != 0)
    return std::nullopt;
  AclEntry entry{static_cast<AclTag>(tag)};
  for (const acl_perm_t permission : kEachPermission) {
    if (acl_get_perm(permissions, permission) == 1) entry.permissions |= permission;
  }
  if (!is_named(entry.tag)) return entry;
  const std::unique_ptr<id_t, FreeAcl> id(static_cast<id_t*>(acl_get_qualifier(local)));
  if (!id) return std::nullopt;
  entry.id = *id;
  return entry;
}

bool append(LocalAcl& acl, const AclEntry& entry) {
  acl_t moved = acl.release();
  acl_entry_t local = nullptr;
  const bool is_made = acl_create_entry(&moved, &local) == 0;
  acl.reset(moved);
  acl_permset_t permissions = nullptr;
  return is_made && acl_set_tag_type(local, static_cast<acl_tag_t>(entry.tag)) == 0 &&
         (!is_named(entry.tag) || acl_set_qualifier(local, &entry.id) == 0) &&
         acl_get_permset(local, &permissions) == 0 &&
         acl_add_perm(permissions, entry.permissions) == 0;
}

}  // namespace

std::optional<Acl> read_local_acl(const char* path, acl_type_t type) {
  const LocalAcl local(acl_get_file(path, type));
  if (!local) return std::nullopt;
  Acl acl;
  acl_entry_t next = nullptr;
  while (acl_get_entry(local.get(), acl.empty() ? ACL_FIRST_ENTRY : ACL_NEXT_ENTRY, &next) == 1) {
    const std::optional<AclEntry> entry = from_local(next);
    if (!entry) return std::nullopt;
    acl.push_back(*entry);
  }
  return acl;
}

LocalAcl to_local_acl(const Acl& acl) {
  LocalAcl local(acl_init(static_cast<int>(acl.size())));
  const auto add = [&](const AclEntry& entry) { return append(local, entry); };
  return local && std::ranges::all_of(acl, add) ? std::move(local) : nullptr;
}

}  // namespace rdmarpc::nfs::posix
