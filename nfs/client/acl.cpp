// The functions of Mount that use NFS_ACL.
#include "nfs/client/connection.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

/// The owner, the owning group and the others.
constexpr std::size_t kMinimalAclEntries = 3;

[[noreturn]] void no_acls() {
  throw Exception(error_for(std::errc::operation_not_supported, "the server does not give ACLs"));
}

/// Returns a reply whose status is NFS3_OK.
template <typename Make>
auto call_acl(Connection& connection, const Make& make) {
  if (!connection.has_acls()) no_acls();
  try {
    return connection.call(make);
  } catch (const Exception& failure) {
    if (!is_unavailable(failure.error())) throw;
    no_acls();
  }
}

AclEntry to_acl_entry(const aclent3& entry) {
  if (!std::has_single_bit(entry.type) || entry.type > static_cast<unsigned>(AclTag::kOther))
    bad_server("gave an ACL with an entry of no known type");
  const auto tag = static_cast<AclTag>(entry.type);
  const bool is_named = tag == AclTag::kUser || tag == AclTag::kGroup;
  return {tag, is_named ? entry.id : 0, entry.perm & 7};
}

Acl to_acl(const secattr3& given) {
  // A server whose file system hides its ACLs answers with none at all.
  if ((given.mask & NA_ACL) == 0 || given.aclent.aclent_len == 0) no_acls();
  Acl acl;
  for (const aclent3& entry : std::span(given.aclent.aclent_val, given.aclent.aclent_len))
    acl.push_back(to_acl_entry(entry));
  std::ranges::sort(acl);
  const auto count = [&](AclTag tag) { return std::ranges::count(acl, tag, &AclEntry::tag); };
  if (count(AclTag::kOwner) != 1 || count(AclTag::kOwningGroup) != 1 ||
      count(AclTag::kOther) != 1 ||
      count(AclTag::kMask) != (acl.size() > kMinimalAclEntries ? 1 : 0)) {
    bad_server("gave an ACL that is not valid");
  }
  // On the wire even a minimal ACL has a mask, which repeats the owning group's entry.
  if (acl.size() == kMinimalAclEntries + 1 && acl[1].permissions == acl[2].permissions)
    acl.erase(acl.begin() + 2);
  return acl;
}

std::vector<aclent3> to_aclents(Acl acl, const Attributes& file) {
  std::ranges::sort(acl);
  if (acl.size() == kMinimalAclEntries)
    acl.insert(acl.begin() + 2, {AclTag::kMask, 0, acl[1].permissions});
  std::vector<aclent3> entries;
  for (AclEntry& entry : acl) {
    if (entry.tag == AclTag::kOwner) entry.id = file.uid;
    if (entry.tag == AclTag::kOwningGroup) entry.id = file.gid;
    entries.push_back({static_cast<unsigned>(entry.tag), entry.id, entry.permissions});
  }
  return entries;
}

}  // namespace

Result<Acl> Mount::access_acl(const Handle& file) const {
  return attempt([&] {
    const auto reply = call_acl(
        *connection_, [&](Stubs nfs) { return nfs.getacl({AsOpaque{file}, NA_ACL | NA_ACLCNT}); });
    return to_acl(reply.results().GETACL3res_u.ok.acl);
  });
}

Result<> Mount::set_access_acl(const Handle& file, const Acl& acl) const {
  return attempt([&] {
    const Attributes attributes = stat(file).value();
    // Some servers would drop the directory's default ACL.
    if (attributes.type == FileType::kDirectory) throw Exception(error_for(NFS3ERR_ISDIR));
    std::vector<aclent3> entries = to_aclents(acl, attributes);
    const auto count = static_cast<unsigned>(entries.size());
    call_acl(*connection_, [&](Stubs nfs) {
      return nfs.setacl({AsOpaque{file}, {NA_ACL, count, {count, entries.data()}, 0, {}}});
    });
  });
}

}  // namespace rdmarpc::nfs
