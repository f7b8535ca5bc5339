// Extended attributes (RFC 8276).
#include <linux/limits.h>

#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

XattrName xattr_name(const Context& context, const component4& key) {
  constexpr std::size_t kMostBytes = XATTR_NAME_MAX - std::string_view("user.").size();
  const std::string_view text = text_of(bytes_of(key));
  require(!text.empty() && text.find('\0') == std::string_view::npos, NFS4ERR_INVAL);
  require(text.size() <= kMostBytes, NFS4ERR_NAMETOOLONG);
  return {context.current().id, text};
}

nfsstat4 put_change(Context& context, const BeforeAndAfter& file) {
  change_info4 results = change_info(file);
  coders::code_change_info4(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_getxattr(Context& context, const component4& key) {
  const XattrName name = xattr_name(context, key);
  Bytes value;
  context.check(context.files(NFS4ERR_NOXATTR).get_xattr(context, name, value));
  xattrvalue4 results = AsOpaque{value};
  coders::code_xattrvalue4(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_setxattr(Context& context, const SETXATTR4args& args) {
  const XattrName name = xattr_name(context, args.key);
  require(args.value.xattrvalue4_len <= XATTR_SIZE_MAX, NFS4ERR_XATTR2BIG);
  BeforeAndAfter file;
  context.check(context.files_to_change().set_xattr(context, name, bytes_of(args.value),
                                                    static_cast<XattrMode>(args.option), file));
  return put_change(context, file);
}

nfsstat4 serve_removexattr(Context& context, const component4& key) {
  const XattrName name = xattr_name(context, key);
  BeforeAndAfter file;
  context.check(context.files_to_change().remove_xattr(context, name, file));
  return put_change(context, file);
}

/// A cookie counts the names that have been listed.
nfsstat4 serve_listxattrs(Context& context, const LISTXATTRS4args& args) {
  context.attributes_if_any_of(R_OK);
  std::vector<std::string> names;
  if (const Place& place = context.current(); place.share != nullptr)
    context.check(context.files(NFS4ERR_SERVERFAULT).list_xattrs(context, place.id, names));
  std::ranges::sort(names);
  std::vector<component4> page;
  std::size_t bytes = 8 + 4 + 4;  // The cookie, the count and eof.
  std::uint64_t next = args.cookie;
  for (; next < names.size(); ++next) {
    bytes += 4 + xdr_padded(names[next].size());
    if (bytes > args.maxcount) break;
    page.push_back(as_opaque(names[next]));
  }
  const bool at_end = next >= names.size();
  require(at_end || !page.empty(), NFS4ERR_TOOSMALL);
  LISTXATTRS4resok results{
      next, {static_cast<unsigned>(page.size()), page.data()}, at_end ? TRUE : FALSE};
  coders::code_LISTXATTRS4resok(context.out(), results);
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> xattr_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_GETXATTR, "getxattr", with<serve_getxattr, &Arms::name>},
      {OP_SETXATTR, "setxattr", with<serve_setxattr, &Arms::setxattr>, Effect::kChanges},
      {OP_REMOVEXATTR, "removexattr", with<serve_removexattr, &Arms::name>, Effect::kChanges},
      {OP_LISTXATTRS, "listxattrs", with<serve_listxattrs, &Arms::listxattrs>},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
