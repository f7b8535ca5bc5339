// READDIR and READDIRPLUS. A cookie is the file system's own offset, so a page costs the same
// wherever it starts, and stays valid across a restart; the cookie verifier is always 0.
#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/directory_reader.h"
#include "nfs/server/v3/procedures.h"

namespace rdmarpc::nfsd {
namespace {

constexpr std::size_t kStatusBytes = 4;
/// The directory's attributes, the verifier, the end of the list and eof.
constexpr std::size_t kFrameBytes = 88 + 8 + 4 + 4;
/// An entry's flag, file id, name length and cookie.
constexpr std::size_t kEntryBytes = 4 + 8 + 4 + 8;

/// Returns the bytes that this adds to the entry.
std::size_t add_details(Call& /*call*/, const File& /*directory*/, entry3& /*entry*/) { return 0; }

std::size_t add_details(Call& call, const File& directory, entryplus3& entry) try {
  const Node node = directory.share.tree.child(directory.node, checked_name(entry.name));
  const nfs_fh3 handle = call.handle_of(directory.share, node);
  entry.fileid = node.inode();
  entry.attributes = post_op(directory.share, node.status());
  entry.object = {TRUE, {handle}};
  return 88 + 8 + xdr_padded(handle.nfs_fh3_len);
} catch (const Failure& failure) {
  if (failure.status() == NFS3ERR_JUKEBOX) throw;  // So that kept files make room.
  return 8;  // It has gone, or is not the caller's to see. The name is still listed.
}

/// `count` bounds the results after their status (RFC 1813, 3.3.16).
template <typename Results>
void list(Call& call, const nfs_fh3& handle, std::uint64_t cookie, std::uint32_t count,
          Results& ok) {
  using Entry = std::remove_pointer_t<decltype(ok.entries)>;
  const File directory = call.open_directory(handle);
  const std::size_t room = call.request.room() - std::min(call.request.room(), kStatusBytes);
  const std::size_t limit = std::min({std::size_t{count}, std::size_t{kMaxTransfer}, room});
  std::size_t used = kFrameBytes;
  require(used <= limit, NFS3ERR_TOOSMALL);
  ok.attributes = post_op(directory);

  DirectoryReader reader(directory.node, cookie);
  Entry** tail = &ok.entries;
  while (const dirent* const found = reader.next()) {
    if (directory.share.tree.hides(directory.node, *found)) continue;
    const std::string_view name = found->d_name;
    const MutableBytes text = call.allocate(name.size());
    std::ranges::copy(std::as_bytes(std::span(name)), text.begin());
    Entry& entry = *new (call.allocate(sizeof(Entry)).data()) Entry{};
    const bool leads_out = name == ".." && directory.node.same_as(directory.share.tree.root());
    entry.fileid = leads_out ? directory.node.inode() : found->d_ino;
    entry.name = AsOpaque{text};
    entry.cookie = static_cast<std::uint64_t>(found->d_off);
    used += kEntryBytes + xdr_padded(name.size()) + add_details(call, directory, entry);
    if (used > limit) return require(ok.entries != nullptr, NFS3ERR_TOOSMALL);
    *std::exchange(tail, &entry.nextentry) = &entry;
  }
  ok.eof = TRUE;
}

}  // namespace

void list_names(Call& call, const READDIR3args& args, READDIR3res& results) {
  list(call, args.dir, args.cookie, args.count, results.READDIR3res_u.ok);
}

void list_files(Call& call, const READDIRPLUS3args& args, READDIRPLUS3res& results) {
  list(call, args.dir, args.cookie, args.maxcount, results.READDIRPLUS3res_u.ok);
}

}  // namespace rdmarpc::nfsd
