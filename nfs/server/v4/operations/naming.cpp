// Making, moving and removing names. OPEN makes those of regular files.
#include <climits>

#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

NewFile file_of_type(const createtype4& wanted) {
  const auto type = static_cast<FileType>(wanted.type);
  require(wanted.type != NF4REG && wanted.type <= NF4FIFO, NFS4ERR_BADTYPE);
  if (wanted.type == NF4BLK || wanted.type == NF4CHR) {
    const specdata4& device = wanted.createtype4_u.devdata;
    return {.type = type, .device_major = device.specdata1, .device_minor = device.specdata2};
  }
  if (wanted.type != NF4LNK) return {type};
  const std::string_view target = text_of(bytes_of(wanted.createtype4_u.linkdata));
  require(target.size() < PATH_MAX, NFS4ERR_NAMETOOLONG);
  require(!target.empty() && target.find('\0') == std::string_view::npos, NFS4ERR_INVAL);
  return {.type = type, .target = target};
}

nfsstat4 serve_create(Context& context, const CREATE4args& args) {
  FileSystem& files = context.files_to_change();
  const Name name = context.name(args.objname);
  const Settings settings = decode_settings(args.createattrs, context.minor_version());
  NewFile file = file_of_type(args.objtype);
  file.attributes = settings.changes;
  file.unmasked_mode = settings.unmasked_mode;
  CreateResult made;
  context.check_in_directory(files.create(context, name, file, made));
  context.go_to_created(name, made);
  CREATE4resok results{change_info(made.directory), settings.given.as_bitmap()};
  coders::code_CREATE4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_remove(Context& context, const component4& target) {
  FileSystem& files = context.files_to_change();
  const Name name = context.name(target);
  BeforeAndAfter directory;
  const int error = context.wait_for(files.remove(context, name, directory));
  context.check(error == EISDIR ? files.remove_directory(context, name, directory) : error);
  change_info4 results = change_info(directory);
  coders::code_change_info4(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_rename(Context& context, const RENAME4args& args) {
  const Name from{context.saved_id(), context.name(args.oldname).text};
  const Name to = context.name(args.newname);
  RenameResult changed;
  context.check(context.files_to_change().rename(context, from, to, changed));
  RENAME4resok results{change_info(changed.from_directory), change_info(changed.to_directory)};
  coders::code_RENAME4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_link(Context& context, const component4& added) {
  const FileId& file = context.saved_id();
  const Name name = context.name(added);
  LinkResult linked;
  context.check_in_directory(context.files_to_change().link(context, file, name, linked));
  change_info4 results = change_info(linked.directory);
  coders::code_change_info4(context.out(), results);
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> naming_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_CREATE, "create", with<serve_create, &Arms::create>, Effect::kChanges},
      {OP_REMOVE, "remove", with<serve_remove, &Arms::name>, Effect::kChanges},
      {OP_RENAME, "rename", with<serve_rename, &Arms::rename>, Effect::kChanges},
      {OP_LINK, "link", with<serve_link, &Arms::name>, Effect::kChanges},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
