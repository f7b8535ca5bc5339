#include "cli/files/acl.h"

#include <acl/libacl.h>
#include <sys/acl.h>

#include "cli/files/files.h"

namespace rdmarpc::cli {
namespace {

using nfs::AclTag;

constexpr std::uint32_t kAllPermissions = 7;
constexpr std::array<acl_perm_t, 3> kEachPermission{ACL_READ, ACL_WRITE, ACL_EXECUTE};

struct FreeAcl {
  void operator()(void* object) const { acl_free(object); }
};
using LocalAcl = std::unique_ptr<std::remove_pointer_t<acl_t>, FreeAcl>;

/// What every entry with this tag grants, as far as the mask lets it. All, if there is none.
std::uint32_t least_of(const nfs::Acl& acl, AclTag tag) {
  const auto mask = std::ranges::find(acl, AclTag::kMask, &nfs::AclEntry::tag);
  const bool is_masked = mask != acl.end() && tag != AclTag::kOwner && tag != AclTag::kOther;
  std::uint32_t least = kAllPermissions;
  for (const nfs::AclEntry& entry : acl) {
    if (entry.tag == tag) least &= entry.permissions & (is_masked ? mask->permissions : least);
  }
  return least;
}

bool is_named(AclTag tag) { return tag == AclTag::kUser || tag == AclTag::kGroup; }

std::optional<nfs::AclEntry> from_local(acl_entry_t local) {
  acl_tag_t tag = 0;
  acl_permset_t permissions = nullptr;
  if (acl_get_tag_type(local, &tag) != 0 || acl_get_permset(local, &permissions) != 0)
    return std::nullopt;
  nfs::AclEntry entry{static_cast<AclTag>(tag)};
  for (const acl_perm_t permission : kEachPermission) {
    if (acl_get_perm(permissions, permission) == 1) entry.permissions |= permission;
  }
  if (!is_named(entry.tag)) return entry;
  const std::unique_ptr<id_t, FreeAcl> id(static_cast<id_t*>(acl_get_qualifier(local)));
  if (!id) return std::nullopt;
  entry.id = *id;
  return entry;
}

bool append(LocalAcl& acl, const nfs::AclEntry& entry) {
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

nfs::Acl acl_of_mode(std::uint32_t mode) {
  return {{AclTag::kOwner, 0, mode >> 6 & kAllPermissions},
          {AclTag::kOwningGroup, 0, mode >> 3 & kAllPermissions},
          {AclTag::kOther, 0, mode & kAllPermissions}};
}

bool is_minimal(const nfs::Acl& acl) { return acl.size() == 3; }

std::uint32_t mode_within(const nfs::Acl& acl) {
  // Without its entry, a named user counts as one of the group or of the others.
  const std::uint32_t users = least_of(acl, AclTag::kUser);
  const std::uint32_t group = least_of(acl, AclTag::kOwningGroup) & users;
  const std::uint32_t other = least_of(acl, AclTag::kOther) & users & least_of(acl, AclTag::kGroup);
  return least_of(acl, AclTag::kOwner) << 6 | group << 3 | other;
}

nfs::Acl for_another_group(nfs::Acl acl) {
  // The old group's members become others. The new one's were others, or in any of the groups.
  const std::uint32_t other = least_of(acl, AclTag::kOther) & least_of(acl, AclTag::kOwningGroup);
  const std::uint32_t group = other & least_of(acl, AclTag::kGroup);
  for (nfs::AclEntry& entry : acl) {
    if (entry.tag == AclTag::kOwningGroup) entry.permissions = group;
    if (entry.tag == AclTag::kOther) entry.permissions = other;
  }
  return acl;
}

nfs::Acl read_acl(const std::filesystem::path& path, std::uint32_t mode) {
  const LocalAcl local(acl_get_file(path.c_str(), ACL_TYPE_ACCESS));
  if (!local && errno == ENOTSUP) return acl_of_mode(mode);
  if (!local) fail_local("read the ACL of", path);
  nfs::Acl acl;
  acl_entry_t next = nullptr;
  while (acl_get_entry(local.get(), acl.empty() ? ACL_FIRST_ENTRY : ACL_NEXT_ENTRY, &next) == 1) {
    const std::optional<nfs::AclEntry> entry = from_local(next);
    if (!entry) fail_local("read the ACL of", path);
    acl.push_back(*entry);
  }
  return acl;
}

void write_acl(int fd, const nfs::Acl& acl, const std::filesystem::path& path) {
  LocalAcl local(acl_init(static_cast<int>(acl.size())));
  const auto add = [&](const nfs::AclEntry& entry) { return append(local, entry); };
  if (local && std::ranges::all_of(acl, add) && acl_set_fd(fd, local.get()) == 0) return;
  // A file system that has no ACLs.
  if (errno == ENOTSUP && fchmod(fd, mode_within(acl)) == 0) return;
  fail_local("keep the permissions of", path);
}

}  // namespace rdmarpc::cli
