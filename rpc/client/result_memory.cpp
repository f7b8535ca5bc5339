#include "rpc/client/result_memory.h"

namespace rdmarpc::detail {
namespace {

constexpr std::uint64_t kSmallNeedBytes = 128 * kKiB;
/// Less waste than this is not worth a copy.
constexpr std::size_t kToleratedWasteBytes = 2 * kMiB;

/// Returns where the first `used` bytes of `storage` now are.
MutableBytes shrink(PendingCall& call, transport::Buffer& storage, std::size_t used) {
  const std::size_t waste = storage.bytes().size() - used;
  if (waste > std::max(used, kToleratedWasteBytes)) {
    if (transport::Buffer smaller = call.pool.try_take(used)) {
      copy_bytes(storage.bytes().first(used), smaller.bytes());
      *call.copied_bytes += used;
      storage = std::move(smaller);
    }
  }
  return storage.bytes().first(used);
}

}  // namespace

std::uint64_t ResultMemory::needed_by(const PendingCall& call) {
  std::uint64_t bytes = call.max_result_bytes;
  for (const channel::ResultSink& sink : call.sinks) bytes += sink.is_ours ? sink.capacity : 0;
  return bytes > kSmallNeedBytes ? bytes : 0;
}

void ResultMemory::shrink_to_fit(PendingCall& call) {
  call.reply = shrink(call, call.reply_storage, call.reply.size());
  for (channel::ResultSink& sink : call.sinks) {
    if (!sink.storage) continue;
    const std::size_t used = std::min<std::size_t>(sink.placed.value_or(0), sink.capacity);
    call.sink_pieces[sink.first_piece] = shrink(call, sink.storage, used);
  }
}

}  // namespace rdmarpc::detail
