// What the layer remembers about each of the libraries' objects.
#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "tests/profiles/adapter.h"
#include "tests/profiles/event_source.h"

namespace rdmarpc::profiles {

struct ReadDepths {
  std::uint8_t ird = 0;
  std::uint8_t ord = 0;
};

struct ChannelState {
  explicit ChannelState(rdma_event_channel* channel)
      : real(channel), events(channel->fd), shown{events.descriptor()} {}

  rdma_event_channel* real;
  EventSource<rdma_cm_event> events;
  rdma_event_channel shown;  ///< What the caller holds.
};

struct IdState {
  ChannelState* channel = nullptr;
  PathOptions asked{};
  PathOptions in_effect{};
  bool listens = false;
  bool accepted = false;
  bool lost_address = false;
  ReadDepths peer{};  ///< From its request, which a real erdma never sees.
};

struct CompletionQueueState {
  int vector = 0;
  std::size_t bytes = 0;
  std::deque<ibv_wc> arrived{};  ///< Taken from the real queue, and not yet polled.
};

struct QueuePairState {
  QueuePair seen{};
  ibv_qp* real = nullptr;
  ibv_qp_cap limits{};
  std::uint32_t reads_posted = 0;
  std::optional<std::uint32_t> unheard_peer_ird{};
  std::set<std::uint32_t> dead_windows{};  ///< By the part of their keys that stays.
  /// For inline data that the real device does not take: a place for each send-queue slot.
  std::vector<std::byte> copies{};
  ibv_mr* copies_region = nullptr;
  std::size_t copies_made = 0;
};

struct State {
  /// The errno that a test has asked for, once. Otherwise 0.
  int take_refusal(Verb verb) { return std::exchange(refusals[verb], 0); }

  ibv_context_ops real_ops{};
  decltype(verbs_context::query_port) real_query_port = nullptr;
  bool port_is_active = true;
  std::optional<rdma_cm_event> next_answer;
  std::map<Verb, int> refusals;

  std::map<ibv_context*, EventSource<ibv_async_event>> devices;
  std::list<ibv_async_event> unacknowledged_errors;  ///< Of those that the layer added.
  std::map<ibv_mr*, Region> regions;
  std::map<ibv_cq*, CompletionQueueState> completion_queues;
  std::map<std::uint32_t, QueuePairState> queue_pairs;
  std::map<rdma_event_channel*, std::unique_ptr<ChannelState>> channels;
  std::map<rdma_cm_id*, IdState> ids;
  std::map<rdma_cm_event*, std::unique_ptr<rdma_cm_event>> unacknowledged_events;
};

/// The state, for as long as this lives. A thread may hold several, but none while it destroys an
/// object, which can wait for another thread.
class Locked {
 public:
  Locked();
  State* operator->() const { return &state_; }

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  State& state_;
};

/// Gives a device its real event descriptor back for a while. The library reads events from it, and
/// names it to the kernel for each new queue.
class RealEvents {
 public:
  explicit RealEvents(ibv_context& device)
      : device_(device),
        shown_(std::exchange(device.async_fd, state_->devices.at(&device).real_descriptor())) {}
  RealEvents(const RealEvents&) = delete;
  RealEvents& operator=(const RealEvents&) = delete;
  ~RealEvents() { device_.async_fd = shown_; }

 private:
  Locked state_;
  ibv_context& device_;
  int shown_;
};

}  // namespace rdmarpc::profiles
