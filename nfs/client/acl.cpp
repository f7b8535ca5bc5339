// The functions of Mount that use NFS_ACL.
#include "nfs/client/connection.h"
#include "nfs/protocol/nfs3_values.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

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

Acl to_acl(const secattr3& given) {
  // A server whose file system hides its ACLs answers with none at all.
  if ((given.mask & NA_ACL) == 0 || given.aclent.aclent_len == 0) no_acls();
  std::optional<Acl> acl = from_aclents({given.aclent.aclent_val, given.aclent.aclent_len});
  if (!acl) bad_server("gave an ACL that is not valid");
  return *std::move(acl);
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
    std::vector<aclent3> entries = to_aclents(acl, attributes, 0);
    const auto count = static_cast<unsigned>(entries.size());
    call_acl(*connection_, [&](Stubs nfs) {
      return nfs.setacl({AsOpaque{file}, {NA_ACL, count, {count, entries.data()}, 0, {}}});
    });
  });
}

}  // namespace rdmarpc::nfs
