// What a file or its file system is like.
#include <sys/statvfs.h>

#include <climits>

#include "nfs/fs/posix/attributes.h"
#include "nfs/server/v3/procedures.h"

namespace rdmarpc::nfsd {

void get_attributes(Call& call, const nfs_fh3& args, GETATTR3res& results) {
  const File file = call.open(args);
  results.GETATTR3res_u.attributes = to_fattr3(file.share, file.node.status());
}

void change_attributes(Call& call, const SETATTR3args& args, change3res& results) {
  File file = call.open(args.object, Intent::kChange);
  const std::shared_ptr<OpenFile> data =
      args.new_attributes.size != nullptr
          ? call.open_data(file.share, file.node, file.id, Intent::kChange)
          : nullptr;
  {
    const InodeLocks::Guard guard(call.shared.locks, file.node);
    note_before(file, results.wcc);
    const nfstime3& changed = results.wcc.before.pre_op_attr_u.attributes.ctime;
    require(args.guard == nullptr || (args.guard->seconds == changed.seconds &&
                                      args.guard->nseconds == changed.nseconds),
            NFS3ERR_NOT_SYNC);
    set_attributes(file.node, args.new_attributes, data.get());
    note_after(file, results.wcc);
  }
  call.flush(file.share, file.node);
}

void check_access(Call& call, const ACCESS3args& args, ACCESS3res& results) {
  const File file = call.open(args.object);
  const bool directory = file.node.is(S_IFDIR);
  // Writing to a device or a pipe changes nothing here.
  const bool frozen = file.share.rules.read_only && (directory || file.node.is(S_IFREG));
  unsigned granted = 0;
  const auto check = [&](unsigned bits, int access) {
    if ((args.access & bits) != 0 && file.node.allows(access)) granted |= args.access & bits;
  };
  check(ACCESS3_READ, R_OK);
  check(directory ? ACCESS3_LOOKUP : ACCESS3_EXECUTE, X_OK);
  if (!frozen) {
    check(ACCESS3_MODIFY | ACCESS3_EXTEND | (directory ? ACCESS3_DELETE : 0),
          directory ? W_OK | X_OK : W_OK);
  }
  results.ACCESS3res_u.ok = {post_op(file), granted};
}

void describe_space(Call& call, const nfs_fh3& args, FSSTAT3res& results) {
  const File file = call.open(args);
  struct statvfs space{};
  checked(fstatvfs(file.node.fd(), &space));
  results.FSSTAT3res_u.ok = {.attributes = post_op(file),
                             .tbytes = space.f_blocks * space.f_frsize,
                             .fbytes = space.f_bfree * space.f_frsize,
                             .abytes = space.f_bavail * space.f_frsize,
                             .tfiles = space.f_files,
                             .ffiles = space.f_ffree,
                             .afiles = space.f_favail,
                             .invarsec = 0};
}

void describe_limits(Call& call, const nfs_fh3& args, FSINFO3res& results) {
  constexpr unsigned kPage = 4096;
  results.FSINFO3res_u.ok = {
      .attributes = post_op(call.open(args)),
      .rtmax = kMaxTransfer,
      .rtpref = kMaxTransfer,
      .rtmult = kPage,
      .wtmax = kMaxTransfer,
      .wtpref = kMaxTransfer,
      .wtmult = kPage,
      .dtpref = kMaxTransfer / 8,
      .maxfilesize = INT64_MAX,
      .time_delta = {0, 1},
      .properties = FSF3_LINK | FSF3_SYMLINK | FSF3_HOMOGENEOUS | FSF3_CANSETTIME};
}

void describe_names(Call& call, const nfs_fh3& args, PATHCONF3res& results) {
  const File file = call.open(args);
  const auto limit = [&](int name, long most) {
    const long value = fpathconf(file.node.fd(), name);
    return static_cast<unsigned>(value < 0 ? most : std::min(value, most));
  };
  results.PATHCONF3res_u.ok = {.attributes = post_op(file),
                               .linkmax = limit(_PC_LINK_MAX, UINT32_MAX),
                               .name_max = limit(_PC_NAME_MAX, NAME_MAX),
                               .no_trunc = TRUE,
                               .chown_restricted = TRUE,
                               .case_insensitive = FALSE,
                               .case_preserving = TRUE};
}

}  // namespace rdmarpc::nfsd
