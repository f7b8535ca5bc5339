#pragma once

#include "proto/bytes.h"
#include "transport/loop/loop.h"

namespace rdmarpc::channel {

/// Tells for how long a peer has not done what it must in one direction: send the data of its
/// calls, or take its replies. It is looked at now and then, so that a call costs no clock reading.
class StallClock {
 public:
  void note_progress() { moved_ = true; }

  /// `waiting` says that it is the peer's turn, `bytes` is all that it has moved so far, and
  /// `elapsed` is the time since the last look.
  transport::Duration look(bool waiting, std::uint64_t bytes, transport::Duration elapsed) {
    const bool moved = std::exchange(moved_, false) || bytes >= bytes_ + kLeastBytes;
    const bool was_waiting = std::exchange(waiting_, waiting);
    if (moved || !waiting) bytes_ = bytes;
    stalled_ = waiting && was_waiting && !moved ? stalled_ + elapsed : transport::Duration::zero();
    return stalled_;
  }

 private:
  /// A trickle is no progress, or it could hold memory for ever.
  static constexpr std::uint64_t kLeastBytes = 16 * kKiB;

  bool moved_ = false;
  bool waiting_ = false;
  std::uint64_t bytes_ = 0;
  transport::Duration stalled_{};
};

}  // namespace rdmarpc::channel
