#include "proto/rpcrdma/read_plan.h"

#include <algorithm>

#include "proto/bytes.h"

namespace rdmarpc::proto {
namespace {

/// Stable, with no allocation, and no work for the usual list that is sorted already.
void sort_by_position(std::span<ReadSegment> list) {
  for (auto next = std::ranges::is_sorted_until(list, {}, &ReadSegment::position);
       next != list.end(); ++next) {
    std::rotate(
        std::ranges::upper_bound(list.begin(), next, next->position, {}, &ReadSegment::position),
        next, next + 1);
  }
}

/// Removes the chunk at the front of a sorted list.
std::span<const ReadSegment> take_chunk(std::span<const ReadSegment>& list) {
  std::size_t count = 0;
  while (count < list.size() && list[count].position == list[0].position) ++count;
  return take_front(list, count);
}

std::uint64_t chunk_length(std::span<const ReadSegment> chunk) {
  std::uint64_t total = 0;
  for (const ReadSegment& segment : chunk) total += segment.target.length;
  return total;
}

}  // namespace

/// The message without its bulk items: the inline bytes, or a Long Call's position-zero chunk.
class ReadPlan::ReducedStream {
 public:
  explicit ReducedStream(std::span<const ReadSegment> chunk) : chunk_(chunk) {}
  [[nodiscard]] bool is_inline() const { return is_inline_; }

  /// Up to `length` more bytes, from one segment.
  Segment next(std::uint32_t length) {
    const Segment& source = chunk_.front().target;
    const Segment part{.handle = source.handle,
                       .length = std::min(length, source.length - used_),
                       .offset = source.offset + used_};
    used_ += part.length;
    if (used_ == source.length) {
      chunk_ = chunk_.subspan(1);
      used_ = 0;
    }
    return part;
  }

 private:
  std::span<const ReadSegment> chunk_;
  bool is_inline_ = chunk_.empty();
  std::uint32_t used_ = 0;
};

bool ReadPlan::build(TransportHeader& header, std::size_t inline_bytes, std::uint32_t limit) {
  size_ = 0;
  reads_.clear();
  inline_runs_.clear();
  chunks_.clear();
  sort_by_position(header.read_list);
  std::span<const ReadSegment> list = header.read_list;
  const bool long_call = !list.empty() && list[0].position == 0;
  if (long_call != (header.proc == RdmaProc::kNomsg)) return false;
  const auto position_zero = long_call ? take_chunk(list) : list.first(0);
  ReducedStream reduced(position_zero);
  std::uint64_t reduced_left = long_call ? chunk_length(position_zero) : inline_bytes;

  while (!list.empty()) {
    const auto chunk = take_chunk(list);
    const std::uint32_t position = chunk[0].position;
    const std::uint64_t length = chunk_length(chunk);
    if (position % 4 != 0 || position <= size_ || position - size_ > reduced_left ||
        position + xdr_padded(length) > limit) {
      return false;
    }
    reduced_left -= position - size_;
    add_reduced(reduced, position - size_);
    for (const ReadSegment& segment : chunk) add_read(segment.target);
    chunks_.push_back({.to = position, .length = to_u32(length)});
    size_ = to_u32(xdr_padded(size_));
  }
  if (size_ + reduced_left > limit) return false;
  add_reduced(reduced, to_u32(reduced_left));
  return true;
}

void ReadPlan::add_read(const Segment& from) {
  if (from.length > 0) reads_.push_back({.from = from, .to = size_});
  size_ += from.length;
}

void ReadPlan::add_reduced(ReducedStream& stream, std::uint32_t length) {
  const std::uint32_t end = size_ + length;
  if (stream.is_inline()) {
    inline_runs_.push_back({.to = size_, .length = length});
    size_ = end;
  }
  while (size_ < end) add_read(stream.next(end - size_));
}

std::uint32_t ReadPlan::first_position() const { return chunks_.empty() ? 0 : chunks_[0].to; }

void ReadPlan::place_inline(Bytes inline_bytes, MutableBytes message) const {
  for (const Extent& run : inline_runs_) {
    copy_bytes(take_front(inline_bytes, run.length), message.subspan(run.to));
  }
  for (const Extent& chunk : chunks_) {
    const MutableBytes padded = message.subspan(chunk.to, xdr_padded(chunk.length));
    std::ranges::fill(padded.subspan(chunk.length), std::byte{0});
  }
}

bool ReadPlan::lengths_agree(Bytes message) const {
  return std::ranges::all_of(chunks_, [&](const Extent& chunk) {
    const auto claimed = load_be<std::uint32_t>(message, chunk.to - 4);
    return chunk.length == claimed || chunk.length == xdr_padded(claimed);
  });
}

}  // namespace rdmarpc::proto
