#include "proto/rpcrdma/write_back.h"

#include "proto/bytes.h"

namespace rdmarpc::proto {

bool fill_chunk(std::span<Segment> chunk, std::uint64_t size) {
  for (Segment& segment : chunk) {
    segment.length = to_u32(std::min<std::uint64_t>(segment.length, size));
    size -= segment.length;
  }
  return size == 0;
}

std::optional<std::uint64_t> placed_length(std::span<const Segment> offered,
                                           std::span<const Segment> returned) {
  // Some responders leave out the segments that they did not use (RFC 8267, 6.4.1).
  if (returned.size() > offered.size()) return std::nullopt;
  std::uint64_t total = 0;
  bool ended = false;
  for (std::size_t i = 0; i < returned.size(); ++i) {
    const Segment& filled = returned[i];
    if (filled.length > 0 &&
        (ended || filled.length > offered[i].length || filled.handle != offered[i].handle ||
         filled.offset != offered[i].offset)) {
      return std::nullopt;
    }
    ended = ended || filled.length < offered[i].length;
    total += filled.length;
  }
  return total;
}

std::optional<std::uint32_t> sole_handle(const TransportHeader& call) {
  std::optional<std::uint32_t> handle;
  bool several = false;
  const auto see = [&](const Segment& segment) {
    several = several || segment.handle != handle.value_or(segment.handle);
    handle = segment.handle;
  };
  for (const ReadSegment& segment : call.read_list) see(segment.target);
  for (const Segment& segment : call.write_segments) see(segment);
  for (const Segment& segment : call.reply_chunk) see(segment);
  return several || handle == 0U ? std::nullopt : handle;
}

}  // namespace rdmarpc::proto
