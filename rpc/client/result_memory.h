#pragma once

#include "rpc/client/pending_call.h"

namespace rdmarpc::detail {

/// Bounds the memory that a client itself provides for results: Reply chunks, and bulk results for
/// which the caller gave none. A chunk must have room for the largest result, and a device pins all
/// of it. For the loop's thread.
class ResultMemory {
 public:
  static constexpr std::uint64_t kLimitBytes = 256 * kMiB;

  /// What the call needs while it is in flight on RDMA. Small needs, which the credits bound well
  /// enough, count as 0.
  static std::uint64_t needed_by(const PendingCall& call);
  /// For a call that has its reply: moves each result that fills little of its chunk into memory of
  /// its own size, so that a caller who keeps replies does not keep their chunks.
  static void shrink_to_fit(PendingCall& call);

  /// More than the limit is allowed for a call that is alone.
  [[nodiscard]] bool has_room_for(const PendingCall& call) const {
    return call.has_own_bytes || used_ == 0 || used_ + call.own_bytes <= kLimitBytes;
  }
  void take(PendingCall& call) {
    if (!std::exchange(call.has_own_bytes, true)) used_ += call.own_bytes;
  }
  void give_back(PendingCall& call) {
    if (std::exchange(call.has_own_bytes, false)) used_ -= call.own_bytes;
  }

 private:
  std::uint64_t used_ = 0;
};

}  // namespace rdmarpc::detail
