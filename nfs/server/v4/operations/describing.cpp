// What a file is like.
#include "nfs/server/both_versions.h"
#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

EncodedAttributes describe_current(Context& context, AttributeSet wanted) {
  Subject subject = context.subject_for(wanted);
  subject.file = context.current_attributes();
  const Place& place = context.current();
  subject.handle = place.handle_bytes();
  const bool is_export_root = place.share != nullptr && wanted.has(FATTR4_MOUNTED_ON_FILEID) &&
                              place.id == place.share->files->root();
  subject.mounted_on =
      is_export_root ? PseudoFileSystem::number_of(place.share->path) : subject.file.file_id;
  return {wanted, subject};
}

nfsstat4 serve_getattr(Context& context, const bitmap4& asked) {
  const EncodedAttributes found =
      describe_current(context, readable_part(asked, context.minor_version()));
  fattr4 results = found.as_fattr4();
  coders::code_fattr4(context.out(), results);
  return NFS4_OK;
}

bool has_attributes(Context& context, const fattr4& given) {
  const AttributeSet set = supported_whole(given.attrmask, context.minor_version());
  require(!set.meets(kWriteOnly | AttributeSet{FATTR4_RDATTR_ERROR}), NFS4ERR_INVAL);
  return std::ranges::equal(describe_current(context, set).values(), bytes_of(given.attr_vals));
}

nfsstat4 serve_verify(Context& context, const fattr4& given) {
  return has_attributes(context, given) ? NFS4_OK : NFS4ERR_NOT_SAME;
}

nfsstat4 serve_nverify(Context& context, const fattr4& given) {
  return has_attributes(context, given) ? NFS4ERR_SAME : NFS4_OK;
}

nfsstat4 serve_setattr(Context& context, const SETATTR4args& args) {
  FileSystem& files = context.files_to_change();
  const Settings settings = decode_settings(args.attributes, context.minor_version());
  require(!settings.unmasked_mode, NFS4ERR_INVAL);
  if (settings.changes.size)
    context.check_stateid(args.stateid, context.current(), OPEN4_SHARE_WRITE);
  BeforeAndAfter changed;
  if (!settings.given.empty()) {
    context.check(
        files.set_attributes(context, context.current().id, settings.changes, {}, changed));
  }
  bitmap4 set = settings.given.as_bitmap();
  coders::code_bitmap4(context.out(), set);
  return NFS4_OK;
}

nfsstat4 serve_access(Context& context, unsigned asked) {
  using namespace server;  // For the bits.
  constexpr unsigned kToReadXattrs = ACCESS4_XAREAD | ACCESS4_XALIST;
  constexpr unsigned kOfFiles = kMayRead | kMayModify | kMayExtend | kMayExecute;
  constexpr unsigned kOfDirectories = kMayRead | kMayLookUp | kMayModify | kMayExtend | kMayDelete;
  unsigned granted = kMayRead | kMayLookUp;
  bool is_directory = true;
  if (const Place& place = context.current(); place.share != nullptr) {
    int wanted = rights_for(asked);
    if ((asked & kToReadXattrs) != 0) wanted |= R_OK;
    if ((asked & ACCESS4_XAWRITE) != 0) wanted |= W_OK;
    AccessResult found;
    context.check(
        context.files(NFS4ERR_SERVERFAULT).check_access(context, place.id, wanted, found));
    granted = granted_bits(found, context);
    is_directory = found.attributes.type == FileType::kDirectory;
  }
  if ((granted & kMayRead) != 0) granted |= kToReadXattrs;
  if ((granted & kMayModify) != 0) granted |= ACCESS4_XAWRITE;
  unsigned known = is_directory ? kOfDirectories : kOfFiles;
  if (context.minor_version() >= 2) known |= kToReadXattrs | ACCESS4_XAWRITE;
  ACCESS4resok results{asked & known, asked & known & granted};
  coders::code_ACCESS4resok(context.out(), results);
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> describing_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_GETATTR, "getattr", with<serve_getattr, &Arms::attr_request>},
      {OP_VERIFY, "verify", with<serve_verify, &Arms::attributes>},
      {OP_NVERIFY, "nverify", with<serve_nverify, &Arms::attributes>},
      {OP_SETATTR, "setattr", with<serve_setattr, &Arms::setattr>, Effect::kChanges},
      {OP_ACCESS, "access", with<serve_access, &Arms::access>},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
