#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

/// A connection that stalls holds at most this fraction of the budget, or one call.
constexpr std::uint64_t kShares = 4;

void destroy(ServerCallHandle call) {
  if (call->budget) call->budget->give_back(call->budget_bytes);
}

}  // namespace

ServerChannel::~ServerChannel() {
  resources_.budget->leave(*this);
  unadmitted_.clear();
  while (!live_.empty()) {
    ServerCall& call = transport::pop_front(live_);
    call.channel = nullptr;
    if (!call.lent) destroy(ServerCallHandle(&call));
  }
}

ServerCall& ServerChannel::open_call() {
  ServerCall& call = *resources_.calls->take().release();
  call.channel = this;
  call.lent = false;
  call.peer = peer();
  live_.push_back(call);
  ++live_count_;
  return call;
}

void ServerChannel::admit(ServerCall& call, std::uint64_t bytes) {
  if (bytes == 0) return on_admitted(call);
  call.budget_bytes = bytes;
  unadmitted_.push_back(call);
  on_budget();
}

void ServerChannel::on_budget() {
  // Admitting a call can retire it, which comes back here.
  if (std::exchange(admitting_, true)) return;
  MemoryBudget& budget = *resources_.budget;
  while (!unadmitted_.empty()) {
    ServerCall& call = unadmitted_.front();
    const bool over_share =
        held_bytes_ > 0 && held_bytes_ + call.budget_bytes > budget.limit() / kShares;
    if (over_share || !budget.take(*this, call.budget_bytes)) break;
    unadmitted_.pop_front();
    call.budget = resources_.budget;
    held_bytes_ += call.budget_bytes;
    on_admitted(call);
  }
  admitting_ = false;
}

void ServerChannel::deliver(ServerCall& call) {
  call.lent = true;
  events_.on_call(ServerCallHandle(&call));
}

void ServerChannel::finish(ServerCallHandle call) {
  if (call->channel == nullptr) return destroy(std::move(call));
  ServerCall& answered = *call.release();
  answered.lent = false;
  answered.channel->send_reply(answered);
}

void ServerChannel::retire(ServerCall& call) {
  call.transport::ListHook<LiveTag>::unlink();
  --live_count_;
  if (call.budget) held_bytes_ -= call.budget_bytes;
  destroy(ServerCallHandle(&call));
  if (awaits_memory()) on_budget();
}

}  // namespace rdmarpc::channel
