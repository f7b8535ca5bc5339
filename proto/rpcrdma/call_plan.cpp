#include "proto/rpcrdma/call_plan.h"

#include <optional>

#include "proto/ensure.h"
#include "proto/rpcrdma/transport_header.h"

namespace rdmarpc::proto {
namespace {

constexpr std::uint64_t kUnlimitedSegment = std::uint64_t{1} << 32;

std::uint64_t segments_for(std::uint64_t bytes, std::uint64_t segment_bytes) {
  if (bytes <= segment_bytes) return bytes == 0 ? 0 : 1;
  return (bytes + segment_bytes - 1) / segment_bytes;
}

template <typename Piece>
std::uint64_t segments_for(std::span<const Piece> pieces, std::uint64_t segment_bytes) {
  std::uint64_t count = 0;
  for (const Piece& piece : pieces) count += segments_for(piece.size(), segment_bytes);
  return count;
}

/// Completes `plan` if its lists fit both headers. Its form is the last resort that it may take.
std::optional<CallPlan> fit(const CallShape& shape, const CallLimits& limits, CallPlan plan) {
  // The reply echoes the Write list and the Reply chunk, so they count in both directions.
  std::uint64_t header = kMinHeaderBytes;
  std::uint64_t segments = 0;
  std::uint64_t reply_bytes = shape.reply_bytes;
  if (plan.write_chunks) {
    segments = segments_for(shape.result_pieces, plan.segment_bytes);
    header += 8 * shape.result_items + kSegmentBytes * segments;
    reply_bytes = shape.reduced_reply_bytes;
  }
  if (header + reply_bytes > limits.reply_threshold) {
    const std::uint64_t reply_segments = segments_for(reply_bytes, plan.segment_bytes);
    plan.reply_chunk_bytes = reply_bytes;
    header += 4 + kSegmentBytes * reply_segments;
    segments += reply_segments;
  }
  if (header > limits.reply_threshold) return std::nullopt;

  const auto fits = [&](std::uint64_t read_segments, std::uint64_t inline_bytes) {
    return segments + read_segments <= kMaxSegments &&
           header + kReadSegmentBytes * read_segments + inline_bytes <= limits.call_threshold;
  };
  if (fits(0, shape.call_bytes)) {
    plan.form = CallForm::kInline;
    return plan;
  }
  const bool fitting =
      plan.form == CallForm::kLong
          ? fits(segments_for(shape.call_bytes, plan.segment_bytes), 0)
          : fits(segments_for(shape.argument_pieces, plan.segment_bytes), shape.reduced_call_bytes);
  return fitting ? std::optional(plan) : std::nullopt;
}

}  // namespace

CallPlan plan_call(const CallShape& shape, const CallLimits& limits) {
  if (kMinHeaderBytes + shape.call_bytes <= limits.call_threshold &&
      kMinHeaderBytes + shape.reply_bytes <= limits.reply_threshold) {
    return {.form = CallForm::kInline};
  }
  const bool wants_write_chunks = shape.reply_bytes > shape.reduced_reply_bytes &&
                                  shape.result_items <= kMaxWriteChunks &&
                                  kMinHeaderBytes + shape.reply_bytes > limits.reply_threshold;
  const std::uint64_t preferred =
      limits.segment_bytes == 0 ? kUnlimitedSegment : limits.segment_bytes;
  // Each fallback costs a copy, so larger segments are tried first.
  for (const bool write_chunks : {wants_write_chunks, false}) {
    for (const CallForm form : {CallForm::kReadChunks, CallForm::kLong}) {
      for (std::uint64_t segment = preferred; segment < 2 * kUnlimitedSegment; segment *= 2) {
        const CallPlan wish{.form = form, .write_chunks = write_chunks, .segment_bytes = segment};
        if (const auto plan = fit(shape, limits, wish)) return *plan;
      }
    }
  }
  invariant_failed(std::source_location::current());
}

}  // namespace rdmarpc::proto
