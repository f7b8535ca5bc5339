#include "cli/files/acl.h"

#include "cli/files/files.h"
#include "nfs/fs/posix/local_acl.h"

namespace rdmarpc::cli {
namespace {

using nfs::AclTag;

constexpr std::uint32_t kAllPermissions = 7;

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

}  // namespace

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
  std::optional<nfs::Acl> acl = nfs::posix::read_local_acl(path.c_str(), ACL_TYPE_ACCESS);
  if (!acl && errno == ENOTSUP) return nfs::acl_of_mode(mode);
  if (!acl) fail_local("read the ACL of", path);
  return *std::move(acl);
}

void write_acl(int fd, const nfs::Acl& acl, const std::filesystem::path& path) {
  const nfs::posix::LocalAcl local = nfs::posix::to_local_acl(acl);
  if (local && acl_set_fd(fd, local.get()) == 0) return;
  // A file system that has no ACLs.
  if (errno == ENOTSUP && fchmod(fd, mode_within(acl)) == 0) return;
  fail_local("keep the permissions of", path);
}

}  // namespace rdmarpc::cli
