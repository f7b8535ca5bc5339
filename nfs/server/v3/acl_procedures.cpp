// NFS_ACL. Without it, a client would take an ACL's mask for the rights of the file's group.
#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {
namespace {

struct GetAcl {
  static constexpr Method kMethod = Method::kGetAcls;
  FileId file;
  unsigned mask = 0;
  AclResult found;
  std::vector<aclent3> access;
  std::vector<aclent3> defaults;

  int start(Context& context, const GETACL3args& args) {
    file = context.open(args.fh);
    mask = args.mask;
    require(mask <= (NA_ACL | NA_ACLCNT | NA_DFACL | NA_DFACLCNT), NFS3ERR_INVAL);
    return context.files().get_acls(context, file, found);
  }
  void finish(const Context& context, GETACL3res& results) {
    if (found.access.empty()) found.access = acl_of_mode(found.attributes.mode);
    access = to_aclents(found.access, found.attributes, 0);
    defaults = to_aclents(found.defaults, found.attributes, NA_ACL_DEFAULT);
    require(std::max(access.size(), defaults.size()) <= NA_MAX_ENTRIES, NFS3ERR_INVAL);
    const auto count = [&](unsigned bits, const std::vector<aclent3>& entries) {
      return (mask & bits) != 0 ? static_cast<unsigned>(entries.size()) : 0;
    };
    results.GETACL3res_u.ok = {context.post_op(found.attributes),
                               {.mask = mask,
                                .aclcnt = count(NA_ACL | NA_ACLCNT, access),
                                .aclent = {count(NA_ACL, access), access.data()},
                                .dfaclcnt = count(NA_DFACL | NA_DFACLCNT, defaults),
                                .dfaclent = {count(NA_DFACL, defaults), defaults.data()}}};
  }
};

struct SetAcl {
  static constexpr Method kMethod = Method::kSetAcls;
  FileId file;
  AclChanges changes;
  std::optional<Metadata> after;

  int start(Context& context, const SETACL3args& args) {
    file = context.open(args.fh, Intent::kChange);
    const secattr3& given = args.acl;
    const auto take = [&](unsigned bit, std::span<const aclent3> entries, std::optional<Acl>& acl) {
      if ((given.mask & bit) == 0) return;
      acl = from_aclents(entries);
      require(acl.has_value(), NFS3ERR_INVAL);
    };
    take(NA_ACL, {given.aclent.aclent_val, given.aclent.aclent_len}, changes.access);
    take(NA_DFACL, {given.dfaclent.dfaclent_val, given.dfaclent.dfaclent_len}, changes.defaults);
    return context.files().set_acls(context, file, changes, after);
  }
  void finish(const Context& context, SETACL3res& results) const {
    results.attributes = context.post_op(after);
  }
};

}  // namespace

void add_acl_procedures(Program& program) {
  program.add<GetAcl>(ACLPROC3_GETACL, coders::codec_GETACL3args, coders::codec_GETACL3res);
  program.add<SetAcl>(ACLPROC3_SETACL, coders::codec_SETACL3args, coders::codec_SETACL3res);
}

}  // namespace rdmarpc::nfs::v3
