#include "nfs/client/pipeline.h"
#include "nfs/client/scatter.h"
#include "nfs/client/transfers.h"

namespace rdmarpc::nfs::detail {
namespace {

/// Takes what a reply has brought off `block`. An error is a fault of the server's.
Result<> take_data(const READ3resok& ok, Block<MutableBytes>& block) {
  return attempt([&] {
    if (ok.count != ok.data.data_len) bad_server("counted other bytes than it sent");
    if (ok.count == 0 && ok.eof == FALSE) bad_server("read nothing, though the file goes on");
    Bytes in_reply = ok.data.data_val != nullptr ? bytes_of(ok.data) : Bytes();
    block.advance(std::min<std::size_t>(ok.count, block.size), [&](auto, MutableBytes memory) {
      if (in_reply.empty()) return;
      std::ranges::copy(in_reply.first(memory.size()), memory.begin());
      in_reply = in_reply.subspan(memory.size());
    });
  });
}

/// Linux never reads at or past a file's end, so a server may leave out eof, and refuse that.
Step<bool> is_refusal_at_end(Job& job, const Handle& file, std::uint64_t offset,
                             const Error& error) {
  if (error.code != std::errc::invalid_argument && error.code != std::errc::io_error &&
      error.kind != ErrorKind::kProtocol) {
    co_return false;
  }
  const auto reply =
      co_await call(job, [&](Stubs nfs) { return nfs.getattr(AsOpaque{file}); }).result();
  if (!reply) co_return false;
  const fattr3& attributes = reply->results().GETATTR3res_u.attributes;
  co_return attributes.type == NF3REG&& attributes.size <= offset;
}

/// Fills it whole, unless the file ends in it.
Step<Filled> read_block(Job& job, const Handle& file, Block<MutableBytes> block) {
  const std::size_t wanted = block.size;
  const auto request = [&](Stubs nfs) {
    return nfs.read({AsOpaque{file}, block.offset, static_cast<unsigned>(block.size)},
                    block.memory());
  };
  bool eof = false;
  while (!eof && block.size > 0) {
    const auto reply = co_await call(job, request).result();
    const Result<> taken =
        reply ? take_data(reply->results().READ3res_u.ok, block) : Result<>(reply.error());
    if (taken) {
      eof = reply->results().READ3res_u.ok.eof != FALSE;
      continue;
    }
    eof = co_await is_refusal_at_end(job, file, block.offset, taken.error());
    if (!eof) co_return taken.error();
  }
  co_return Filled{wanted - block.size, eof};
}

Step<Filled> read_blocks(Job& job, const Handle& file, Blocks<MutableBytes> blocks) {
  const Limits& limits = job.mount().limits;
  Filled all;
  co_await pipeline(
      limits.depth(limits.read_bytes),
      [&] {
        return blocks.bytes_left() > 0 ? read_block(job, file, blocks.next()) : Step<Filled>();
      },
      [&](Filled part) {
        all = {all.size + part.size, part.eof};
        return !part.eof;
      });
  co_return all;
}

}  // namespace

Step<Filled> read(Job& job, const Handle& file, std::uint64_t offset,
                  std::span<const MutableBytes> memory) {
  Blocks blocks(offset, memory, job.mount().limits.read_bytes);
  const bool is_one_call =
      blocks.bytes_left() <= job.mount().limits.read_bytes && memory.size() <= kMostPiecesInCall;
  return is_one_call ? read_block(job, file, blocks.next()) : read_blocks(job, file, blocks);
}

}  // namespace rdmarpc::nfs::detail
