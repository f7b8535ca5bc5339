#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

using namespace std::chrono_literals;

/// A peer that holds memory and moves nothing for this long is dropped, if others wait for memory.
constexpr transport::Duration kStallCheck = 5s;

}  // namespace

ServerChannel::ServerChannel(ServerResources& resources, const Settings& settings, Events& events)
    : resources_(resources),
      settings_(settings),
      events_(events),
      incoming_(resources.budget, [this](ServerCall& call) { admitted(call); }),
      arrived_(resources.budget, [this](ServerCall& call) { admitted(call); }),
      stall_timer_(*resources.context.loop, [this] { check_stall(); }) {}

ServerChannel::~ServerChannel() {
  incoming_.clear();
  arrived_.clear();
  undelivered_.clear();
  while (!live_.empty()) {
    ServerCall& call = transport::pop_front(live_);
    // A handler may keep its arguments for long, but there will be no reply to make room for.
    shrink(call, call.lent ? call.message.size() : 0);
    call.channel = nullptr;
    if (!call.lent) ServerCallHandle(&call).reset();
  }
}

ServerCall& ServerChannel::open_call() {
  ServerCall& call = *resources_.calls->take().release();
  call.channel = this;
  call.admitted_by = nullptr;
  call.lent = call.held_for_order = call.silent = false;
  call.over_rdma = settings_.scheme != proto::Scheme::kTcp;
  call.reply_room = kMaxMessageBytes;
  call.peer = peer();
  live_.push_back(call);
  undelivered_.push_back(call);
  ++live_count_;
  return call;
}

void ServerChannel::admit(ServerCall& call, std::uint64_t bytes, bool whole) {
  if (bytes == 0) return on_admitted(call);
  // A call that waits for an earlier one must not hold the memory that the earlier one needs.
  (whole && !resources_.keeps_order ? arrived_ : incoming_).add(call, bytes);
}

void ServerChannel::admitted(ServerCall& call) {
  if (!stall_timer_.running()) {
    progressed_ = false;
    stall_timer_.start(kStallCheck);
  }
  on_admitted(call);
}

void ServerChannel::shrink(ServerCall& call, std::uint64_t bytes) {
  if (call.admitted_by != nullptr) call.admitted_by->shrink(call, bytes);
}

void ServerChannel::check_stall() {
  bool holds_memory = false;
  bool waits_for_peer = false;
  for (const ServerCall& call : live_) {
    if (call.admitted_by == nullptr) continue;
    holds_memory = true;
    waits_for_peer = waits_for_peer || (!call.lent && !call.held_for_order);
  }
  // It must have been the peer's turn at the last check too.
  const bool stalled =
      std::exchange(waited_for_peer_, waits_for_peer) && waits_for_peer && !progressed_;
  progressed_ = false;
  if (stalled && resources_.budget->has_waiters()) {
    close({ErrorKind::kTimedOut, "the peer stalled while it held memory that others needed"});
  } else if (holds_memory) {
    stall_timer_.start(kStallCheck);
  }
}

void ServerChannel::deliver(ServerCall& call) {
  call.held_for_order = &undelivered_.front() != &call && events_.needs_order(call.message);
  if (call.held_for_order) return;
  lend(call);
  deliver_held();
}

void ServerChannel::withdraw(ServerCall& call) {
  call.transport::ListHook<ArrivalTag>::unlink();
  deliver_held();
}

void ServerChannel::deliver_held() {
  while (!undelivered_.empty() && undelivered_.front().held_for_order) lend(undelivered_.front());
}

void ServerChannel::lend(ServerCall& call) {
  call.transport::ListHook<ArrivalTag>::unlink();
  call.held_for_order = false;
  call.lent = true;
  events_.on_call(ServerCallHandle(&call));
}

void ServerChannel::finish(ServerCallHandle call) {
  if (call->channel == nullptr) {
    if (call->budget) call->budget->give_back(call->budget_bytes);
    return;
  }
  ServerCall& answered = *call.release();
  answered.lent = false;
  answered.channel->send_reply(answered);
}

void ServerChannel::retire(ServerCall& call) {
  const ServerCallHandle ending(&call);
  call.transport::ListHook<LiveTag>::unlink();
  --live_count_;
  if (call.admitted_by != nullptr) note_progress();
  shrink(call, 0);
}

}  // namespace rdmarpc::channel
