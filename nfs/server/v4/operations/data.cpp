// Reading, writing and copying. The data is never copied here.
#include "nfs/server/both_versions.h"
#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

/// A client asks again for the rest, so one call never holds a worker for long.
constexpr std::uint64_t kMostCopiedBytes = std::uint64_t{16} << 20;

void require_addressable(std::uint64_t offset, std::uint64_t count) {
  require(count <= INT64_MAX && offset <= INT64_MAX - count, NFS4ERR_FBIG);
}

nfsstat4 serve_read(Context& context, const READ4args& args) {
  FileSystem& files = context.files(NFS4ERR_ISDIR);
  context.check_stateid(args.stateid, context.current(), OPEN4_SHARE_READ);
  const std::uint64_t room = context.results().room_for_bulk(4);
  require(room > 0 || args.count == 0, NFS4ERR_REP_TOO_BIG);
  const std::uint64_t addressable = INT64_MAX - std::min<std::uint64_t>(args.offset, INT64_MAX);
  const std::size_t count =
      std::min({std::uint64_t{std::min(args.count, server::kMaxTransfer)}, room, addressable});
  context.keep_exports_until_sent();
  ReadResult got;
  context.check_on_data(files.read(context, context.current().id, args.offset, count, got));
  require(got.data.size() <= count, NFS4ERR_SERVERFAULT);
  context.traffic.read_bytes += got.data.size();
  READ4resok results{got.at_end ? TRUE : FALSE, AsOpaque{got.data}};
  coders::code_READ4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_readlink(Context& context) {
  FileSystem& files = context.files(NFS4ERR_WRONG_TYPE);
  context.keep_exports_until_sent();
  ReadResult target;
  const int error = context.wait_for(files.read_link(context, context.current().id, target));
  require(error != EINVAL, NFS4ERR_WRONG_TYPE);
  context.check(error);
  require(target.data.size() <= context.results().room_for_bulk(0), NFS4ERR_REP_TOO_BIG);
  READLINK4resok results{AsOpaque{target.data}};
  coders::code_READLINK4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_write(Context& context, const WRITE4args& args) {
  FileSystem& files = context.files_to_change();
  context.check_stateid(args.stateid, context.current(), OPEN4_SHARE_WRITE);
  const Bytes data = bytes_of(args.data).first(std::min(args.data.data_len, server::kMaxTransfer));
  require_addressable(args.offset, data.size());
  const bool durable = args.stable != UNSTABLE4;
  WriteResult written;
  context.check_on_data(
      files.write(context, context.current().id, args.offset, data, durable, written));
  context.traffic.written_bytes += written.count;
  WRITE4resok results{static_cast<unsigned>(written.count), durable ? FILE_SYNC4 : UNSTABLE4,
                      context.write_verifier(written.losses)};
  coders::code_WRITE4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_commit(Context& context, const COMMIT4args& args) {
  FileSystem& files = context.files(NFS4ERR_ISDIR);
  require(args.offset <= UINT64_MAX - args.count, NFS4ERR_INVAL);
  CommitResult committed;
  context.check_on_data(files.commit(context, context.current().id, committed));
  verifier4 results = context.write_verifier(committed.losses);
  coders::code_verifier4(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_seek(Context& context, const SEEK4args& args) {
  FileSystem& files = context.files(NFS4ERR_ISDIR);
  context.check_stateid(args.stateid, context.current(), OPEN4_SHARE_READ);
  require(args.what <= static_cast<unsigned>(Content::kHole), NFS4ERR_UNION_NOTSUPP);
  require(args.offset <= INT64_MAX, NFS4ERR_NXIO);
  SeekResult found;
  context.check_on_data(files.seek(context, context.current().id, args.offset,
                                   static_cast<Content>(args.what), found));
  SEEK4resok results{found.at_end ? TRUE : FALSE, found.offset};
  coders::code_SEEK4resok(context.out(), results);
  return NFS4_OK;
}

template <Content kWanted>
nfsstat4 serve_space(Context& context, const ALLOCATE4args& args) {
  FileSystem& files = context.files_to_change();
  context.check_stateid(args.stateid, context.current(), OPEN4_SHARE_WRITE);
  require_addressable(args.offset, args.length);
  context.check_on_data(
      files.set_space(context, context.current().id, args.offset, args.length, kWanted));
  return NFS4_OK;
}

/// From the saved file to the current one.
Transfer checked_transfer(const Context& context, const CLONE4args& args) {
  const Transfer transfer{context.saved_id(), args.src_offset, context.current().id,
                          args.dst_offset, args.count};
  context.check_stateid(args.src_stateid, context.saved(), OPEN4_SHARE_READ);
  context.check_stateid(args.dst_stateid, context.current(), OPEN4_SHARE_WRITE);
  require_addressable(args.src_offset, args.count);
  require_addressable(args.dst_offset, args.count);
  return transfer;
}

nfsstat4 serve_copy(Context& context, const COPY4args& args) {
  require(args.source_servers == 0, NFS4ERR_NOTSUPP);
  FileSystem& files = context.files_to_change();
  Transfer transfer = checked_transfer(context, args.range);
  Metadata source;
  context.check(files.get_attributes(context, transfer.from, source));
  require(transfer.from_offset <= source.size, NFS4ERR_INVAL);
  // 0 means all the rest, and a client could not tell that a part of that is missing.
  transfer.count = transfer.count == 0 ? source.size - transfer.from_offset
                                       : std::min(transfer.count, kMostCopiedBytes);
  WriteResult written;
  context.check_on_data(files.copy(context, transfer, written));
  COPY4resok results{{},   written.count, UNSTABLE4, context.write_verifier(written.losses),
                     TRUE, TRUE};
  coders::code_COPY4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_clone(Context& context, const CLONE4args& args) {
  FileSystem& files = context.files_to_change();
  context.check_on_data(files.clone(context, checked_transfer(context, args)));
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> data_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_READ, "read", with<serve_read, &Arms::read>},
      {OP_READLINK, "readlink", bare<serve_readlink>},
      {OP_WRITE, "write", with<serve_write, &Arms::write>, Effect::kChanges},
      {OP_COMMIT, "commit", with<serve_commit, &Arms::commit>},
      {OP_SEEK, "seek", with<serve_seek, &Arms::seek>},
      {OP_ALLOCATE, "allocate", with<serve_space<Content::kData>, &Arms::allocate>,
       Effect::kChanges},
      {OP_DEALLOCATE, "deallocate", with<serve_space<Content::kHole>, &Arms::allocate>,
       Effect::kChanges},
      {OP_COPY, "copy", with<serve_copy, &Arms::copy>, Effect::kChanges},
      {OP_CLONE, "clone", with<serve_clone, &Arms::clone>, Effect::kChanges},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
