// We keep writing the time and the count of replies into the start of each segment. So the file
// records both as they were when that segment was read.
#include "check/read_timing.h"

#include <thread>

#include "check/finding.h"

namespace rdmarpc::check {
namespace {

constexpr std::size_t kStampBytes = 8;
/// Each takes memory until the connection ends.
constexpr std::uint32_t kMostNullCalls = 1000;

Microseconds since(transport::TimePoint start) {
  return std::chrono::duration_cast<Microseconds>(std::chrono::steady_clock::now() - start);
}

void stamp(const Chunk& chunk, std::uint32_t replies, Microseconds time) {
  for (const MutableBytes segment : chunk.memory) {
    store_be(segment, 0, replies);
    store_be(segment, 4, static_cast<std::uint32_t>(time.count()));
  }
}

Progress stamp_at(Peer& peer, const File& file, std::size_t offset) {
  const Data found =
      inline_data(nfs3::decode_read(ask(peer, nfs3::read(file.handle, offset, kStampBytes))));
  if (found.size() != kStampBytes) skip("the server stores or returns only a part of the data");
  return {load_be<std::uint32_t>(found, 0), Microseconds(load_be<std::uint32_t>(found, 4))};
}

Reply exchange_while_stamping(Peer& peer, const Call& write) {
  const transport::TimePoint start = std::chrono::steady_clock::now();
  peer.send(write);
  peer.send(peer.session().null_call());
  for (std::uint32_t replies = 0; replies < kMostNullCalls; ++replies) {
    do {
      stamp(write.read_chunk, replies, since(start));
      std::this_thread::yield();  // A software device may need this processor.
    } while (!peer.has_reply() && !peer.failure() && since(start) < peer.session().plan().timeout);
    // A device that takes a CRC before it copies does not expect the memory to change.
    const bool has_reply = peer.has_reply();
    if (const std::optional<Error>& lost = peer.failure(); lost && !has_reply)
      skip("the connection did not bear a chunk that changes: {}", lost->message);
    Reply reply = peer.try_receive().value();
    if (reply.header.xid == write.header.xid) {
      peer.try_receive().value();
      return reply;
    }
    if (replies + 1 < kMostNullCalls) peer.send(peer.session().null_call());
  }
  stamp(write.read_chunk, kMostNullCalls, {});  // No call is waiting any more.
  return peer.try_receive().value();
}

}  // namespace

Microseconds median(std::vector<Microseconds> times) {
  std::ranges::sort(times);
  return times.at(times.size() / 2);
}

Microseconds usual_round_trip(Peer& peer) {
  std::vector<Microseconds> times(9);
  for (Microseconds& time : times) {
    const transport::TimePoint start = std::chrono::steady_clock::now();
    peer.ping();
    time = since(start);
  }
  return median(times);
}

Progress progress_during_reads(Peer& peer, const File& file) {
  const std::size_t segment_bytes = largest_transfer_bytes(peer, file) / kManySegments;
  Call write =
      peer.session().call(nfs3::write(file.handle, 0, Data(kManySegments * segment_bytes)));
  write.reduce(peer, Lengths(kManySegments, to_u32(segment_bytes)));
  const Reply reply = exchange_while_stamping(peer, write);
  if (nfs3::decode_write(results(write, reply)) < kManySegments * segment_bytes)
    skip("the server stores only a part of a WRITE");
  const Progress first = stamp_at(peer, file, 0);
  const Progress last = stamp_at(peer, file, (kManySegments - kSmallIrd - 1) * segment_bytes);
  return {last.replies - first.replies, last.time - first.time};
}

}  // namespace rdmarpc::check
