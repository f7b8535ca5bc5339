// READLINK, READ, WRITE and COMMIT. Data goes between the kernel and the buffers of the call.
#include <sys/uio.h>

#include <climits>

#include "nfs/fs/posix/attributes.h"
#include "nfs/server/v3/procedures.h"

namespace rdmarpc::nfsd {
namespace {

/// In READ's results: the status, the attributes, the count, eof and the length word.
constexpr std::size_t kBeforeReadData = 4 + 88 + 12;
constexpr std::size_t kBeforeLinkData = 4 + 88 + 4;

std::size_t room_for_data(const Request& request, std::size_t before) {
  const std::size_t inline_room = request.room() - std::min(request.room(), before);
  return request.bulk_room().value_or(inline_room & ~std::size_t{3});
}

MutableBytes read_buffer(Call& call, const READ3args& args) {
  const std::uint64_t room = room_for_data(call.request, kBeforeReadData);
  require(room > 0 || args.count == 0, NFS3ERR_INVAL);
  const std::uint64_t addressable = INT64_MAX - std::min<std::uint64_t>(args.offset, INT64_MAX);
  return call.request.allocate(
      std::min({std::uint64_t{args.count}, std::uint64_t{kMaxTransfer}, room, addressable}));
}

/// `status` is from before the read: old attributes with new data cost a client only a reread.
/// They are always sent, because Linux's client counts on that to place the data.
void fill_read(READ3res& results, const Export& share, const FileStatus& status, Bytes data,
               bool eof) {
  results.READ3res_u.ok = {.attributes = post_op(share, status),
                           .count = static_cast<unsigned>(data.size()),
                           .eof = eof ? TRUE : FALSE,
                           .data = AsOpaque{data}};
}

/// Returns how much was moved. An error after some progress is left for the next call to meet.
template <typename Byte, typename Transfer>
std::size_t transfer_all(Transfer transfer, int fd, std::span<Byte> bytes, std::uint64_t offset) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t moved =
        transfer(fd, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (moved < 0 && errno == EINTR) continue;
    // A short read would pass for the end of the file.
    if (moved < 0 && (done == 0 || !std::is_const_v<Byte>)) fail_with_errno();
    if (moved <= 0) break;
    done += static_cast<std::size_t>(moved);
  }
  return done;
}

}  // namespace

void read_link(Call& call, const nfs_fh3& args, READLINK3res& results) {
  const File file = call.open(args);
  require(file.node.is(S_IFLNK), NFS3ERR_INVAL);
  const MutableBytes buffer = call.request.allocate(PATH_MAX);
  const auto size = static_cast<std::size_t>(checked(
      readlinkat(file.node.fd(), "", reinterpret_cast<char*>(buffer.data()), buffer.size())));
  require(size < PATH_MAX && size <= room_for_data(call.request, kBeforeLinkData),
          NFS3ERR_NAMETOOLONG);
  results.READLINK3res_u.ok = {post_op(file), AsOpaque{buffer.first(size)}};
}

void read_data(Call& call, const READ3args& args, READ3res& results) {
  const File file = call.open(args.file);
  const auto data = call.open_data(file.share, file.node, file.id, Intent::kRead);
  const FileStatus& status = file.node.status();
  const MutableBytes buffer = read_buffer(call, args);
  const std::size_t size = transfer_all(pread, data->fd(), buffer, args.offset);
  const bool eof = size < buffer.size() || args.offset + size == status.stx_size ||
                   (size == 0 && args.offset > status.stx_size);
  fill_read(results, file.share, status, buffer.first(size), eof);
  call.shared.files.note_reader(*data, file.share.identity_of(call.request), status);
}

bool read_cached(Call& call, const READ3args& args, READ3res& results) {
  const std::optional<std::uint32_t> export_id = export_of(bytes_of(args.file));
  const Export* const share = export_id ? call.exports->find(*export_id) : nullptr;
  if (share == nullptr || share->admits(call.request) != NFS3_OK) return false;
  const std::optional<FileId> id = share->tree.handles().decode(bytes_of(args.file));
  if (!id) return false;
  const std::optional<OpenFiles::Readable> readable = call.shared.files.find_readable(
      {share->id(), id->inode, false}, *id, share->identity_of(call.request));
  if (!readable || args.offset >= readable->status.stx_size) return false;

  const std::uint64_t rest = readable->status.stx_size - args.offset;
  const MutableBytes buffer = read_buffer(call, args);
  const iovec piece{buffer.data(), std::min(buffer.size(), rest)};
  const ssize_t size =
      preadv2(readable->file->fd(), &piece, 1, static_cast<off_t>(args.offset), RWF_NOWAIT);
  if (size < 0 && errno == EOPNOTSUPP) readable->file->refuse_shortcuts();
  if (std::cmp_not_equal(size, piece.iov_len)) return false;
  fill_read(results, *share, readable->status, buffer.first(piece.iov_len), piece.iov_len == rest);
  return true;
}

void write_data(Call& call, const WRITE3args& args, WRITE3res& results) {
  File file = call.open(args.file, Intent::kChange);
  require(args.count == args.data.data_len && call.request.args().rest().empty(), NFS3ERR_INVAL);
  require(args.offset <= std::uint64_t{INT64_MAX} - args.count, NFS3ERR_FBIG);
  const auto data = call.open_data(file.share, file.node, file.id, Intent::kChange);
  // Both from before the write, so that a flush that fails meanwhile counts against it.
  const std::uint64_t verifier = call.shared.verifier.value();
  const std::uint64_t failures = data->failures();

  WRITE3resok& ok = results.WRITE3res_u.ok;
  {
    // No attributes from before: replies to parallel writes would each empty a client's cache.
    const InodeLocks::Guard guard(call.shared.locks, file.node);
    const Bytes bytes = bytes_of(args.data).first(std::min(args.count, kMaxTransfer));
    ok.count = static_cast<unsigned>(transfer_all(pwrite, data->fd(), bytes, args.offset));
    data->mark_dirty();
    note_after(file, ok.wcc);
  }
  ok.verf = verifier;
  if (args.stable == UNSTABLE) return;
  if (const int error = data->flush(call.shared.verifier, failures)) fail_with_errno(error);
  ok.committed = FILE_SYNC;
}

void commit(Call& call, const COMMIT3args& args, COMMIT3res& results) {
  File file = call.open(args.file);
  require(file.node.is(S_IFREG), file.node.is(S_IFDIR) ? NFS3ERR_ISDIR : NFS3ERR_INVAL);
  if (const auto data = call.shared.files.find({file.share.id(), file.id.inode, true}, file.id)) {
    if (const int error = data->flush(call.shared.verifier, data->failures()))
      fail_with_errno(error);
  } else {
    call.flush(file.share, file.node);
  }
  note_after(file, results.COMMIT3res_u.ok.wcc);
  results.COMMIT3res_u.ok.verf = call.shared.verifier.value();
}

}  // namespace rdmarpc::nfsd
