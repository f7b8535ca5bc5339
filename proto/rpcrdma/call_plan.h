// The requester's choice of chunks for one call (RFC 8166, 3.4 and 3.5).
#pragma once

#include <cstdint>
#include <span>

#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

struct CallShape {
  std::uint64_t call_bytes = 0;          ///< The whole RPC call.
  std::uint64_t reduced_call_bytes = 0;  ///< Without its bulk items and their pads.
  std::span<const Bytes> argument_pieces{};
  std::uint64_t reply_bytes = 0;  ///< The largest whole RPC reply.
  std::uint64_t reduced_reply_bytes = 0;
  std::span<const MutableBytes> result_pieces{};
  std::size_t result_items = 0;
};

struct CallLimits {
  std::uint32_t call_threshold = 0;
  std::uint32_t reply_threshold = 0;
  /// The preferred largest segment; 0 for no limit. It doubles until the lists fit the header.
  std::uint32_t segment_bytes = 0;
};

enum class CallForm : std::uint8_t { kInline, kReadChunks, kLong };

struct CallPlan {
  CallForm form = CallForm::kInline;
  bool write_chunks = false;
  std::uint64_t reply_chunk_bytes = 0;  ///< 0 for no Reply chunk.
  std::uint64_t segment_bytes = 0;
};

/// There is always a plan for messages under 4 GiB: scatter lists too long for the header travel
/// in a Long Call or Long Reply instead.
CallPlan plan_call(const CallShape& shape, const CallLimits& limits);

}  // namespace rdmarpc::proto
