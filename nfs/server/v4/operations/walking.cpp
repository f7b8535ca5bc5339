// The current file handle, and the ways from one to another.
#include <filesystem>

#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

nfsstat4 serve_putfh(Context& context, const nfs_fh4& given) {
  const Bytes handle = bytes_of(given);
  if (PseudoFileSystem::has_format(handle)) {
    context.set_current(context.pseudo().open(handle));
    return NFS4_OK;
  }
  const std::optional<std::uint32_t> export_id = server::export_of(handle);
  if (!export_id) {
    // That server's handle comes before the COPY. After this error, Linux copies the data itself.
    require(!context.arguments().copies_from_another_server(), NFS4ERR_STALE);
    throw Refusal(NFS4ERR_BADHANDLE);
  }
  const server::ServedExport* const share = context.exports().find(*export_id);
  if (share == nullptr) throw Refusal(NFS4ERR_STALE);
  const std::optional<FileId> id = share->handles.decode(handle);
  // The rules first, so that a stranger learns nothing of the export.
  context.set_current({{handle.begin(), handle.end()}, share, id.value_or(FileId())});
  require(share->presence != Presence::kAwaited, NFS4ERR_DELAY);
  return id && share->files ? NFS4_OK : NFS4ERR_STALE;
}

nfsstat4 serve_putrootfh(Context& context) {
  context.set_current(context.pseudo().root());
  return NFS4_OK;
}

nfsstat4 serve_getfh(Context& context) {
  nfs_fh4 handle = AsOpaque{context.current().handle_bytes()};
  coders::code_nfs_fh4(context.out(), handle);
  return NFS4_OK;
}

nfsstat4 serve_savefh(Context& context) {
  context.save();
  return NFS4_OK;
}

nfsstat4 serve_restorefh(Context& context) {
  context.set_current(context.saved());
  return NFS4_OK;
}

/// A client cannot say which directory it mounts. So an export inside another is always entered,
/// and a path has the rules that it has on version 3.
Place place_found(const Context& context, const LookUpResult& found) {
  const server::ServedExport& share = *context.current().share;
  if (!found.mount_point.empty()) {
    const std::string path = std::filesystem::path(share.real_path) / found.mount_point;
    if (std::optional<Place> inner = context.pseudo().at(path)) return std::move(*inner);
  } else if (found.attributes.type == FileType::kDirectory) {
    const server::ServedExport* const inner = context.exports().find_inner(share, found.id);
    if (inner != nullptr && context.pseudo().sees(*inner)) return place_in(*inner, found.id);
  }
  return place_in(share, found.id);
}

nfsstat4 step_to(Context& context, const Name& name) {
  if (const Place& from = context.current(); from.share == nullptr) {
    context.set_current(context.pseudo().enter(std::filesystem::path(from.path) / name.text));
    return NFS4_OK;
  }
  LookUpResult found;
  const int error =
      context.wait_for(context.files(NFS4ERR_SERVERFAULT).look_up(context, name, found));
  if (error == ENOENT) return NFS4ERR_NOENT;  // It is common, and too slow to throw.
  context.check_in_directory(error);
  context.set_current(place_found(context, found));
  return NFS4_OK;
}

nfsstat4 serve_lookup(Context& context, const component4& name) {
  return step_to(context, context.name(name));
}

nfsstat4 serve_lookupp(Context& context) {
  const Place& from = context.current();
  if (from.share != nullptr && from.id != from.share->files->root())
    return step_to(context, {from.id, ".."});
  const std::filesystem::path path = from.share != nullptr ? from.share->path : from.path;
  if (!path.has_relative_path()) return NFS4ERR_NOENT;
  context.set_current(context.pseudo().root());
  for (const std::filesystem::path& name : path.parent_path().relative_path()) {
    if (const nfsstat4 status = step_to(context, {context.current().id, name.native()}))
      return status;
  }
  return NFS4_OK;
}

/// `found` is the status of the way to the file. Both operations use up the current handle.
nfsstat4 put_flavors(Context& context, nfsstat4 found) {
  if (found != NFS4_OK) return found;
  flavor4 flavor = FLAVOR4_SYS;
  SECINFO4resok flavors{1, &flavor};
  coders::code_SECINFO4resok(context.out(), flavors);
  context.set_current({});
  return NFS4_OK;
}

nfsstat4 serve_secinfo(Context& context, const component4& name) {
  return put_flavors(context, serve_lookup(context, name));
}

nfsstat4 serve_secinfo_no_name(Context& context, secinfo_style4 style) {
  std::ignore = context.current();
  return put_flavors(context, style == SECINFO_STYLE4_PARENT ? serve_lookupp(context) : NFS4_OK);
}

}  // namespace

std::span<const OperationKind> walking_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_PUTFH, "putfh", with<serve_putfh, &Arms::object>},
      {OP_PUTROOTFH, "putrootfh", bare<serve_putrootfh>},
      {OP_PUTPUBFH, "putpubfh", bare<serve_putrootfh>},
      {OP_GETFH, "getfh", bare<serve_getfh>},
      {OP_SAVEFH, "savefh", bare<serve_savefh>},
      {OP_RESTOREFH, "restorefh", bare<serve_restorefh>},
      {OP_LOOKUP, "lookup", with<serve_lookup, &Arms::name>},
      {OP_LOOKUPP, "lookupp", bare<serve_lookupp>},
      {OP_SECINFO, "secinfo", with<serve_secinfo, &Arms::name>},
      {OP_SECINFO_NO_NAME, "secinfo_no_name", with<serve_secinfo_no_name, &Arms::style>},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
