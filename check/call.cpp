#include "check/call.h"

#include "check/peer.h"
#include "proto/ensure.h"

namespace rdmarpc::check {
namespace {

Chunk chunk_holding(Peer& peer, Bytes data, const Lengths& lengths) {
  Chunk chunk = peer.expose(lengths, transport::Access::kRemoteRead);
  for (const MutableBytes memory : chunk.memory)
    copy_bytes(take_front(data, memory.size()), memory);
  return chunk;
}

std::vector<proto::ReadSegment> at_position(std::uint32_t position, const Chunk& chunk) {
  std::vector<proto::ReadSegment> list;
  list.reserve(chunk.segments.size());
  for (const proto::Segment& segment : chunk.segments) list.push_back({position, segment});
  return list;
}

}  // namespace

Lengths uneven(std::size_t total, std::size_t count) {
  ensure(total >= 2 * count);
  Lengths lengths(count, to_u32(total / count));
  lengths.back() += to_u32(total % count);
  const std::uint32_t shift = lengths.front() / 2 | 1;
  for (std::size_t i = 0; i + 1 < count; i += 2) {
    lengths[i] -= shift;
    lengths[i + 1] += shift;
  }
  return lengths;
}

Data Chunk::first(std::size_t size) const {
  Data joined;
  for (const MutableBytes part : memory) joined.insert(joined.end(), part.begin(), part.end());
  joined.resize(std::min(size, joined.size()));
  return joined;
}

void Call::reduce(Peer& peer, const Lengths& lengths) {
  read_chunk = chunk_holding(peer, Bytes(payload).subspan(item_position), lengths);
  header.read_list = at_position(item_position, read_chunk);
  payload.resize(item_position);
}

void Call::make_long(Peer& peer, std::size_t segments) {
  const std::vector<proto::ReadSegment> list =
      at_position(0, chunk_holding(peer, payload, uneven(payload.size(), segments)));
  header.read_list.insert(header.read_list.begin(), list.begin(), list.end());
  header.proc = proto::RdmaProc::kNomsg;
  payload.clear();
}

void Call::offer_write_chunk(Peer& peer, const Lengths& lengths) {
  write_chunks.push_back(peer.expose(lengths, transport::Access::kRemoteWrite));
  std::ranges::copy(write_chunks.back().segments, std::back_inserter(header.write_segments));
  header.end_write_chunk();
}

void Call::offer_reply_chunk(Peer& peer, const Lengths& lengths) {
  reply_chunk = peer.expose(lengths, transport::Access::kRemoteWrite);
  header.has_reply_chunk = true;
  header.reply_chunk = reply_chunk.segments;
}

Data Call::encode() const {
  DataWriter out;
  proto::encode_header(out, header);
  out.fixed(payload);
  return out.data();
}

bool Call::has_handle(std::uint32_t handle) const {
  const auto names_it = [&](const proto::Segment& segment) { return segment.handle == handle; };
  return std::ranges::any_of(header.read_list, names_it, &proto::ReadSegment::target) ||
         std::ranges::any_of(header.write_segments, names_it) ||
         std::ranges::any_of(header.reply_chunk, names_it);
}

}  // namespace rdmarpc::check
