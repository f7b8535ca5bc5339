// Data is safe only when a COMMIT to the server that took it returns the verifier that its WRITE
// did (RFC 1813, 3.3.21).
#include "nfs/client/pipeline.h"
#include "nfs/client/scatter.h"
#include "nfs/client/transfers.h"

namespace rdmarpc::nfs::detail {
namespace {

/// Stable WRITEs get through even if the server's verifier never matches.
constexpr int kLossesUntilStable = 2;
constexpr int kMaxLosses = 10;

Step<> write_block(Job& job, const Handle& file, Block<Bytes> block, stable_how stable,
                   int losses) {
  const auto request = [&](Stubs nfs) {
    return nfs.write(file, block.offset, block.size, stable, block.memory());
  };
  while (block.size > 0) {
    const auto reply = co_await call(job, request);
    const WRITE3resok& ok = reply.results().WRITE3res_u.ok;
    if (ok.count == 0) bad_server("wrote nothing");
    // As Linux does, takes a count that is too large to mean all.
    block.advance(
        std::min<std::size_t>(ok.count, block.size), [&](std::uint64_t offset, Bytes data) {
          if (ok.committed != FILE_SYNC)
            job.lists().written.push_back({offset, data, reply.address(), ok.verf, losses});
        });
  }
}

/// `next` gives steps as pipeline() takes them.
template <typename Next>
Step<> write_all(const Job& job, Next next) {
  const Limits& limits = job.mount().limits;
  return pipeline(limits.depth(limits.write_bytes), next, [](std::monostate) { return true; });
}

Step<> write_blocks(Job& job, const Handle& file, Blocks<Bytes> blocks) {
  co_await write_all(job, [&] {
    return blocks.bytes_left() > 0 ? write_block(job, file, blocks.next(), UNSTABLE, 0) : Step<>();
  });
}

/// Nothing if that address is down while another is up.
Step<std::optional<std::uint64_t>> commit_at(Job& job, const Handle& file, std::size_t address) {
  const auto request = [&](Stubs nfs) { return nfs.commit({AsOpaque{file}, 0, 0}).via(address); };
  const auto reply = co_await call(job, request).result();
  if (reply) co_return std::optional<std::uint64_t>(reply->results().COMMIT3res_u.ok.verf);
  const ErrorKind kind = reply.error().kind;
  if (kind != ErrorKind::kDisconnected && kind != ErrorKind::kUnreachable) co_return reply.error();
  co_return std::optional<std::uint64_t>();
}

Step<> write_again(Job& job, const Handle& file, const Written& lost) {
  if (lost.losses + 1 == kMaxLosses)
    throw Exception(
        error_for(std::errc::io_error, "the server keeps losing what is written to it"));
  return write_block(job, file, {lost.offset, lost.data.size(), {lost.data}},
                     lost.losses + 1 < kLossesUntilStable ? UNSTABLE : FILE_SYNC, lost.losses + 1);
}

}  // namespace

Step<> write(Job& job, const Handle& file, std::uint64_t offset, std::span<const Bytes> data,
             bool is_last) {
  const Limits& limits = job.mount().limits;
  const std::size_t size = total_size(data);
  if (size > 0 && (offset > limits.file_bytes || size > limits.file_bytes - offset))
    throw Exception(error_for(NFS3ERR_FBIG));
  Blocks blocks(offset, data, limits.write_bytes);
  if (size > limits.write_bytes || data.size() > kMostPiecesInCall)
    return write_blocks(job, file, blocks);
  // One stable WRITE saves a COMMIT.
  return write_block(job, file, blocks.next(), is_last ? FILE_SYNC : UNSTABLE, 0);
}

Step<> commit(Job& job, const Handle& file) {
  std::vector<Written>& written = job.lists().written;
  std::vector<Written>& lost = job.lists().lost;
  while (!written.empty()) {
    lost.clear();
    while (!written.empty()) {
      const std::size_t address = written.front().address;
      const std::optional<std::uint64_t> verifier = co_await commit_at(job, file, address);
      std::ranges::copy_if(written, std::back_inserter(lost), [&](const Written& piece) {
        return piece.address == address && piece.verifier != verifier;
      });
      std::erase_if(written, [&](const Written& piece) { return piece.address == address; });
    }
    auto next = lost.begin();
    co_await write_all(
        job, [&] { return next != lost.end() ? write_again(job, file, *next++) : Step<>(); });
  }
}

}  // namespace rdmarpc::nfs::detail
