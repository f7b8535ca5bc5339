// What a file or its file system is like.
#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {
namespace {

struct GetAttr {
  static constexpr Method kMethod = Method::kGetAttributes;
  FileId file;
  Metadata found;

  int start(Context& context, const nfs_fh3& args) {
    file = context.open(args);
    return context.files().get_attributes(context, file, found);
  }
  void finish(const Context& context, GETATTR3res& results) const {
    results.GETATTR3res_u.attributes = context.attributes(found);
  }
};

struct SetAttr {
  static constexpr Method kMethod = Method::kSetAttributes;
  FileId file;
  Changes changes;
  BeforeAndAfter changed;

  int start(Context& context, const SETATTR3args& args) {
    file = context.open(args.object, Intent::kChange);
    changes = to_changes(args.new_attributes);
    std::optional<Time> guard;
    if (args.guard != nullptr) guard = from_nfstime3(*args.guard);
    return context.files().set_attributes(context, file, changes, guard, changed);
  }
  void finish(const Context& context, change3res& results) const {
    results.wcc = context.wcc(changed);
  }
  static void explain(const Context& /*context*/, int error, change3res& /*results*/) {
    require(error != ECANCELED, NFS3ERR_NOT_SYNC);
  }
};

struct Access {
  static constexpr Method kMethod = Method::kCheckAccess;
  FileId file;
  unsigned asked = 0;
  AccessResult found;

  int start(Context& context, const ACCESS3args& args) {
    file = context.open(args.object);
    asked = args.access;
    return context.files().check_access(context, file, server::rights_for(asked), found);
  }
  void finish(const Context& context, ACCESS3res& results) const {
    results.ACCESS3res_u.ok = {context.post_op(found.attributes),
                               server::granted_bits(found, context) & asked};
  }
};

struct FsStat {
  static constexpr Method kMethod = Method::kGetSpace;
  FileId file;
  SpaceResult space;

  int start(Context& context, const nfs_fh3& args) {
    file = context.open(args);
    return context.files().get_space(context, file, space);
  }
  void finish(const Context& context, FSSTAT3res& results) const {
    results.FSSTAT3res_u.ok = {.attributes = context.post_op(space.attributes),
                               .tbytes = space.total_bytes,
                               .fbytes = space.free_bytes,
                               .abytes = space.available_bytes,
                               .tfiles = space.total_files,
                               .ffiles = space.free_files,
                               .afiles = space.available_files,
                               .invarsec = 0};
  }
};

struct Limits {
  static constexpr Method kMethod = Method::kGetLimits;
  FileId file;
  LimitsResult limits;

  int start(Context& context, const nfs_fh3& args) {
    file = context.open(args);
    return context.files().get_limits(context, file, limits);
  }
};

struct FsInfo : Limits {
  void finish(const Context& context, FSINFO3res& results) const {
    constexpr unsigned kPage = 4096;
    unsigned properties = FSF3_HOMOGENEOUS | FSF3_CANSETTIME;
    if (limits.has_links) properties |= FSF3_LINK;
    if (limits.has_symlinks) properties |= FSF3_SYMLINK;
    results.FSINFO3res_u.ok = {.attributes = context.post_op(limits.attributes),
                               .rtmax = kMaxTransfer,
                               .rtpref = kMaxTransfer,
                               .rtmult = kPage,
                               .wtmax = kMaxTransfer,
                               .wtpref = kMaxTransfer,
                               .wtmult = kPage,
                               .dtpref = kMaxTransfer / 8,
                               .maxfilesize = limits.max_file_bytes,
                               .time_delta = to_nfstime3(Time(limits.time_step)),
                               .properties = properties};
  }
};

struct PathConf : Limits {
  void finish(const Context& context, PATHCONF3res& results) const {
    results.PATHCONF3res_u.ok = {.attributes = context.post_op(limits.attributes),
                                 .linkmax = limits.max_links,
                                 .name_max = limits.max_name_bytes,
                                 .no_trunc = TRUE,
                                 .chown_restricted = TRUE,
                                 .case_insensitive = limits.ignores_case ? TRUE : FALSE,
                                 .case_preserving = TRUE};
  }
};

}  // namespace

void add_attribute_procedures(Program& program) {
  program.add<GetAttr>(NFSPROC3_GETATTR, coders::codec_nfs_fh3, coders::codec_GETATTR3res);
  program.add<SetAttr>(NFSPROC3_SETATTR, coders::codec_SETATTR3args, coders::codec_change3res);
  program.add<Access>(NFSPROC3_ACCESS, coders::codec_ACCESS3args, coders::codec_ACCESS3res);
  program.add<FsStat>(NFSPROC3_FSSTAT, coders::codec_nfs_fh3, coders::codec_FSSTAT3res);
  program.add<FsInfo>(NFSPROC3_FSINFO, coders::codec_nfs_fh3, coders::codec_FSINFO3res);
  program.add<PathConf>(NFSPROC3_PATHCONF, coders::codec_nfs_fh3, coders::codec_PATHCONF3res);
}

}  // namespace rdmarpc::nfs::v3
