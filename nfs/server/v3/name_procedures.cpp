// Finding, making, moving and removing names.
#include <climits>

#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {
namespace {

/// A name that a call may add or remove: "." and ".." get `for_dots`.
Name open_to_change(Context& context, const diropargs3& place, nfsstat3 for_dots) {
  const Name name = context.open(place, Intent::kChange);
  require(name.text != "." && name.text != "..", for_dots);
  return name;
}

struct LookUp {
  static constexpr Method kMethod = Method::kLookUp;
  Name name;
  LookUpResult found;
  server::SignedHandle handle;

  int start(Context& context, const diropargs3& args) {
    name = context.open(args);
    return context.files().look_up(context, name, found);
  }
  void finish(const Context& context, LOOKUP3res& results) {
    // Another export's attributes are left to a GETATTR, since its disk may be stuck.
    const std::optional<server::SignedHandle> inner =
        found.mount_point.empty() ? std::nullopt : context.root_at(found.mount_point);
    handle = inner ? *inner : context.handle_of(found.id);
    results.LOOKUP3res_u.ok = {as_fh3(handle),
                               inner ? post_op_attr{} : context.post_op(found.attributes),
                               context.post_op(found.directory)};
  }
  /// An absence is an answer, which the statistics do not count as an error.
  void explain(const Context& context, int error, LOOKUP3res& results) const {
    if (error != ENOENT) return;
    results.status = NFS3ERR_NOENT;
    results.LOOKUP3res_u.fail = context.post_op(found.directory);
  }
};

NewFile new_file(const CREATE3args& args) {
  if (args.how.mode != EXCLUSIVE) {
    return {.attributes = to_changes(args.how.createhow3_u.attributes),
            .if_taken = args.how.mode == UNCHECKED ? IfTaken::kKeep : IfTaken::kFail};
  }
  return {.attributes = server::times_for_verifier(args.how.createhow3_u.verf),
          .if_taken = IfTaken::kKeepIfRepeat};
}

NewFile new_file(const MKDIR3args& args) {
  return {FileType::kDirectory, to_changes(args.attributes)};
}

NewFile new_file(const SYMLINK3args& args) {
  const std::string_view target(args.data.data_val, args.data.data_len);
  require(target.size() < PATH_MAX, NFS3ERR_NAMETOOLONG);
  require(!target.empty() && target.find('\0') == std::string_view::npos, NFS3ERR_INVAL);
  return {.type = FileType::kSymlink, .attributes = to_changes(args.attributes), .target = target};
}

NewFile new_file(const MKNOD3args& args) {
  const ftype3 type = args.what.type;
  if (type == NF3SOCK || type == NF3FIFO) {
    return {static_cast<FileType>(type), to_changes(args.what.mknoddata3_u.attributes)};
  }
  require(type == NF3CHR || type == NF3BLK, NFS3ERR_BADTYPE);
  const devicedata3& device = args.what.mknoddata3_u.device;
  return {.type = static_cast<FileType>(type),
          .attributes = to_changes(device.attributes),
          .device_major = device.spec.specdata1,
          .device_minor = device.spec.specdata2};
}

/// CREATE, MKDIR, SYMLINK and MKNOD.
struct Create {
  static constexpr Method kMethod = Method::kCreate;
  Name name;
  NewFile file;
  CreateResult made;
  server::SignedHandle handle;

  template <typename Args>
  int start(Context& context, const Args& args) {
    name = open_to_change(context, args.where, NFS3ERR_EXIST);
    file = new_file(args);
    return context.files().create(context, name, file, made);
  }
  void finish(const Context& context, CREATE3res& results) {
    CREATE3resok& ok = results.CREATE3res_u.ok;
    if (made.id) {
      handle = context.handle_of(*made.id);
      ok.object = {TRUE, {as_fh3(handle)}};
    }
    ok.attributes = context.post_op(made.attributes);
    ok.dir_wcc = context.wcc(made.directory);
  }
};

struct Remove {
  static constexpr Method kMethod = Method::kRemove;
  Name name;
  BeforeAndAfter directory;

  int start(Context& context, const diropargs3& args) {
    name = open_to_change(context, args, NFS3ERR_INVAL);
    return context.files().remove(context, name, directory);
  }
  void finish(const Context& context, change3res& results) const {
    results.wcc = context.wcc(directory);
  }
};

struct RmDir : Remove {
  static constexpr Method kMethod = Method::kRemoveDirectory;

  int start(Context& context, const diropargs3& args) {
    name = open_to_change(context, args, NFS3ERR_INVAL);
    return context.files().remove_directory(context, name, directory);
  }
};

struct Rename {
  static constexpr Method kMethod = Method::kRename;
  Name from;
  Name to;
  RenameResult changed;

  int start(Context& context, const RENAME3args& args) {
    from = open_to_change(context, args.from, NFS3ERR_INVAL);
    to = open_to_change(context, args.to, NFS3ERR_INVAL);
    return context.files().rename(context, from, to, changed);
  }
  void finish(const Context& context, RENAME3res& results) const {
    results.fromdir_wcc = context.wcc(changed.from_directory);
    results.todir_wcc = context.wcc(changed.to_directory);
  }
};

struct Link {
  static constexpr Method kMethod = Method::kLink;
  FileId file;
  Name name;
  LinkResult linked;

  int start(Context& context, const LINK3args& args) {
    file = context.open(args.file, Intent::kChange);
    name = open_to_change(context, args.link, NFS3ERR_EXIST);
    return context.files().link(context, file, name, linked);
  }
  void finish(const Context& context, LINK3res& results) const {
    results.attributes = context.post_op(linked.attributes);
    results.linkdir_wcc = context.wcc(linked.directory);
  }
};

}  // namespace

void add_name_procedures(Program& program) {
  program.add<LookUp>(NFSPROC3_LOOKUP, coders::codec_diropargs3, coders::codec_LOOKUP3res);
  program.add<Create>(NFSPROC3_CREATE, coders::codec_CREATE3args, coders::codec_CREATE3res);
  program.add<Create>(NFSPROC3_MKDIR, coders::codec_MKDIR3args, coders::codec_CREATE3res);
  program.add<Create>(NFSPROC3_SYMLINK, coders::codec_SYMLINK3args, coders::codec_CREATE3res);
  program.add<Create>(NFSPROC3_MKNOD, coders::codec_MKNOD3args, coders::codec_CREATE3res);
  program.add<Remove>(NFSPROC3_REMOVE, coders::codec_diropargs3, coders::codec_change3res);
  program.add<RmDir>(NFSPROC3_RMDIR, coders::codec_diropargs3, coders::codec_change3res);
  program.add<Rename>(NFSPROC3_RENAME, coders::codec_RENAME3args, coders::codec_RENAME3res);
  program.add<Link>(NFSPROC3_LINK, coders::codec_LINK3args, coders::codec_LINK3res);
}

}  // namespace rdmarpc::nfs::v3
