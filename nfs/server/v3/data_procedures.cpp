// Reading and writing. The data is never copied here.
#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {
namespace {

/// In READ's results: the status, the attributes, the count, eof and the length word.
constexpr std::size_t kBeforeReadData = 4 + 88 + 12;
constexpr std::size_t kBeforeLinkData = 4 + 88 + 4;

std::size_t room_for_data(const Request& request, std::size_t before) {
  const std::size_t inline_room = request.room() - std::min(request.room(), before);
  return request.bulk_room().value_or(inline_room & ~std::size_t{3});
}

struct ReadLink {
  static constexpr Method kMethod = Method::kReadLink;
  FileId link;
  ReadResult target;

  int start(Context& context, const nfs_fh3& args) {
    link = context.open(args);
    context.keep_exports_until_sent();
    return context.files().read_link(context, link, target);
  }
  void finish(const Context& context, READLINK3res& results) const {
    require(target.data.size() <= room_for_data(context.request(), kBeforeLinkData),
            NFS3ERR_NAMETOOLONG);
    results.READLINK3res_u.ok = {context.post_op(target.attributes), AsOpaque{target.data}};
  }
};

struct Read {
  static constexpr Method kMethod = Method::kRead;
  FileId file;
  std::size_t count = 0;
  ReadResult got;

  int start(Context& context, const READ3args& args) {
    file = context.open(args.file);
    const std::uint64_t room = room_for_data(context.request(), kBeforeReadData);
    require(room > 0 || args.count == 0, NFS3ERR_INVAL);
    const std::uint64_t addressable = INT64_MAX - std::min<std::uint64_t>(args.offset, INT64_MAX);
    count = std::min({std::uint64_t{args.count}, std::uint64_t{kMaxTransfer}, room, addressable});
    context.keep_exports_until_sent();
    return context.files().read(context, file, args.offset, count, got);
  }
  /// The attributes are always sent, because Linux's client counts on that to place the data.
  void finish(const Context& context, READ3res& results) const {
    require(got.data.size() <= count, NFS3ERR_SERVERFAULT);
    results.READ3res_u.ok = {.attributes = context.post_op(got.attributes),
                             .count = static_cast<unsigned>(got.data.size()),
                             .eof = got.at_end ? TRUE : FALSE,
                             .data = AsOpaque{got.data}};
  }
  void add_bytes(Traffic& traffic) const { traffic.read_bytes = got.data.size(); }
};

struct Write {
  static constexpr Method kMethod = Method::kWrite;
  FileId file;
  bool durable = false;
  WriteResult written;

  int start(Context& context, const WRITE3args& args) {
    file = context.open(args.file, Intent::kChange);
    require(args.count == args.data.data_len && context.request().args().rest().empty(),
            NFS3ERR_INVAL);
    require(args.offset <= std::uint64_t{INT64_MAX} - args.count, NFS3ERR_FBIG);
    durable = args.stable != UNSTABLE;
    const Bytes data = bytes_of(args.data).first(std::min(args.count, kMaxTransfer));
    return context.files().write(context, file, args.offset, data, durable, written);
  }
  /// No attributes from before: replies to parallel writes would each empty a client's cache.
  void finish(const Context& context, WRITE3res& results) const {
    results.WRITE3res_u.ok = {.wcc = context.wcc({.after = written.after}),
                              .count = static_cast<unsigned>(written.count),
                              .committed = durable ? FILE_SYNC : UNSTABLE,
                              .verf = context.write_verifier(written.losses)};
  }
  void add_bytes(Traffic& traffic) const { traffic.written_bytes = written.count; }
};

struct Commit {
  static constexpr Method kMethod = Method::kCommit;
  FileId file;
  CommitResult committed;

  int start(Context& context, const COMMIT3args& args) {
    file = context.open(args.file);
    return context.files().commit(context, file, committed);
  }
  void finish(const Context& context, COMMIT3res& results) const {
    results.COMMIT3res_u.ok = {context.wcc({.after = committed.after}),
                               context.write_verifier(committed.losses)};
  }
};

}  // namespace

void add_data_procedures(Program& program) {
  program.add<ReadLink>(NFSPROC3_READLINK, coders::codec_nfs_fh3, coders::codec_READLINK3res);
  program.add<Read>(NFSPROC3_READ, coders::codec_READ3args, coders::codec_READ3res,
                    {.reply_bytes = count_after<2>});
  program.add<Write>(NFSPROC3_WRITE, coders::codec_WRITE3args, coders::codec_WRITE3res,
                     {.turn_away = program.early_refusal_of_writes()});
  program.add<Commit>(NFSPROC3_COMMIT, coders::codec_COMMIT3args, coders::codec_COMMIT3res);
}

}  // namespace rdmarpc::nfs::v3
