// The stages of a call in the server, who owns it in each, and the steps between them.
//
//   Stage         Owner           It ends when
//   kMemory       AdmissionQueue  the budget has room for the call's bulk data
//   kReadDepth    ReadThrottle    its last RDMA Read is posted
//   kPeerData     ReadThrottle    its Reads have completed; on TCP, the responder owns it until
//                                 the rest of its record has come
//   kEarlierCall  ArrivalOrder    the calls that arrived before it have started
//   kHandler      a Request       that is answered or dropped; it may first wait for a worker
//   kSendQueue    the responder   the peer has taken the reply
//
// A call without bulk data usually starts at kHandler.
// Owners hand a call on by moving its ServerCallHandle.
#pragma once

#include <atomic>

#include <rdmarpc/server_status.h>

#include "proto/ensure.h"
#include "transport/loop/loop.h"

namespace rdmarpc::channel {

constexpr std::size_t index_of(WaitingFor stage) { return static_cast<std::size_t>(stage); }

/// A set of stages, with a bit for each.
template <WaitingFor... kStages>
// NOLINTNEXTLINE(*-c-style-cast): a false finding.
inline constexpr unsigned kOneOf = ((1U << index_of(kStages)) | ...);

/// The stages from which a call may step to `next`.
constexpr unsigned stages_before(WaitingFor next) {
  using enum WaitingFor;
  switch (next) {
    case kMemory:  // On TCP, a large call waits a second time, for its reply's memory.
      return kOneOf<kMemory, kPeerData>;
    case kReadDepth:
      return kOneOf<kMemory>;
    case kPeerData:
      return kOneOf<kMemory, kReadDepth>;
    case kEarlierCall:
      return kOneOf<kMemory, kPeerData>;
    case kHandler:
      return kOneOf<kMemory, kPeerData, kEarlierCall>;
    case kSendQueue:  // A call with bad chunks is answered without a handler.
      return kOneOf<kMemory, kPeerData, kHandler>;
    case kWorker:  // It is a part of kHandler, which only the status tells apart.
      break;
  }
  return 0;
}

/// One call's stage, and its times. For the loop's thread, but where noted.
class Progress {
 public:
  void begin(transport::TimePoint now) {
    stage_ = WaitingFor::kMemory;
    arrived_ = stage_began_ = now;
    waited_for_worker_ = {};
    waits_for_worker_.store(false, std::memory_order_relaxed);
  }
  void step_to(WaitingFor next) {
    ensure((stages_before(next) >> index_of(stage_) & 1U) != 0);
    stage_ = next;
  }

  [[nodiscard]] WaitingFor stage() const { return stage_; }
  /// A Request has the call, perhaps on another thread.
  [[nodiscard]] bool is_lent() const { return stage_ == WaitingFor::kHandler; }
  [[nodiscard]] WaitingFor waiting_for() const {
    return waits_for_worker_ ? WaitingFor::kWorker : stage_;
  }
  [[nodiscard]] transport::TimePoint arrived() const { return arrived_; }
  /// These two are exact only in a server that measures time.
  [[nodiscard]] transport::TimePoint stage_began() const { return stage_began_; }
  void add_stage_to(ByWait<transport::Duration>& totals, transport::TimePoint now) {
    totals.at(index_of(WaitingFor::kWorker)) += waited_for_worker_;
    totals.at(index_of(stage_)) += now - stage_began_ - waited_for_worker_;
    waited_for_worker_ = {};
    stage_began_ = now;
  }

  void wait_for_worker() { waits_for_worker_ = true; }
  /// For the worker's thread.
  void got_worker(transport::Duration waited) {
    waited_for_worker_ = waited;
    waits_for_worker_ = false;
  }

 private:
  WaitingFor stage_ = WaitingFor::kMemory;
  std::atomic<bool> waits_for_worker_ = false;
  transport::TimePoint arrived_;
  transport::TimePoint stage_began_;
  transport::Duration waited_for_worker_{};
};

}  // namespace rdmarpc::channel
