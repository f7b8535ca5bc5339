// Between version 3's values and the library's, where the client and the server need the same.
#pragma once

#include <nfs3.h>
#include <rdmarpc/nfs_types.h>

#include <algorithm>
#include <bit>
#include <span>

namespace rdmarpc::nfs {

/// The owner, the owning group and the others.
inline constexpr std::size_t kMinimalAclEntries = 3;

inline Time from_nfstime3(nfstime3 time) {
  return Time(std::chrono::seconds(time.seconds) + std::chrono::nanoseconds(time.nseconds));
}

/// Nothing if the entries are not a valid ACL. None at all are an empty one.
inline std::optional<Acl> from_aclents(std::span<const aclent3> entries) {
  Acl acl;
  for (const aclent3& entry : entries) {
    const unsigned type = entry.type & ~unsigned{NA_ACL_DEFAULT};
    if (!std::has_single_bit(type) || type > static_cast<unsigned>(AclTag::kOther)) return {};
    const auto tag = static_cast<AclTag>(type);
    const bool is_named = tag == AclTag::kUser || tag == AclTag::kGroup;
    acl.push_back({tag, is_named ? entry.id : 0, entry.perm & 7});
  }
  if (acl.empty()) return acl;
  std::ranges::sort(acl);
  const auto count = [&](AclTag tag) { return std::ranges::count(acl, tag, &AclEntry::tag); };
  if (count(AclTag::kOwner) != 1 || count(AclTag::kOwningGroup) != 1 ||
      count(AclTag::kOther) != 1 ||
      count(AclTag::kMask) != (acl.size() > kMinimalAclEntries ? 1 : 0)) {
    return std::nullopt;
  }
  // On the wire even a minimal ACL has a mask, which repeats the owning group's entry.
  if (acl.size() == kMinimalAclEntries + 1 && acl[1].permissions == acl[2].permissions)
    acl.erase(acl.begin() + 2);
  return acl;
}

/// `flag` is NA_ACL_DEFAULT or 0.
inline std::vector<aclent3> to_aclents(Acl acl, const Attributes& file, unsigned flag) {
  std::ranges::sort(acl);
  if (acl.size() == kMinimalAclEntries)
    acl.insert(acl.begin() + 2, {AclTag::kMask, 0, acl[1].permissions});
  std::vector<aclent3> entries;
  for (AclEntry& entry : acl) {
    if (entry.tag == AclTag::kOwner) entry.id = file.uid;
    if (entry.tag == AclTag::kOwningGroup) entry.id = file.gid;
    entries.push_back({static_cast<unsigned>(entry.tag) | flag, entry.id, entry.permissions});
  }
  return entries;
}

}  // namespace rdmarpc::nfs
