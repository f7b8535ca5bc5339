// The functions are in the order in which a call meets them.
#include "rpc/channel/server_channel.h"

#include <fmt/core.h>

namespace rdmarpc::channel {

ServerChannel::ServerChannel(ServerResources& resources, const transport::SocketAddress& peer,
                             const Settings& settings, Events& events)
    : resources_(resources),
      peer_(peer),
      settings_(settings),
      events_(events),
      admission_(resources.budget, peer,
                 [this](ServerCallHandle call) { on_admitted(std::move(call)); }),
      grant_(settings, resources.grant_limits, *resources.budget, live_),
      peer_watch_(*resources.context.loop, settings.queue_pair.peer_timeout, live_, admission_,
                  *this) {}

ServerCallHandle ServerChannel::open_call(std::size_t inline_bytes) {
  ServerCallHandle call = resources_.calls->take();
  call->channel = this;
  call->progress.begin(resources_.statistics.measures_time ? call->loop->now()
                                                           : call->loop->recent());
  Inbound& inbound = call->inbound;
  inbound.scheme = settings_.scheme;
  inbound.peer = peer_;
  inbound.reply_room = kMaxMessageBytes;
  inbound.is_whole = inbound.after_hang_up = false;
  inbound.chunks_agree = true;
  inbound.too_late = resources_.draining;

  live_.push_back(*call);
  ++live_count_;
  peer_watch_.note_call();
  count_inline(*call, Admission::kRecordBytes + inline_bytes);
  return call;
}

void ServerChannel::count_inline(ServerCall& call, std::size_t bytes) {
  admission_.count_inline(call, bytes);
  if (admission_.is_over_inline_share() && live_count_ > 1) close_for_inline_memory();
}

/// An error for each call would reach applications. After a close, a client sends its calls again.
void ServerChannel::close_for_inline_memory() {
  const InlineMemory& all = resources_.budget->inline_memory;
  close({ErrorKind::kNoResources,
         fmt::format("the server has {} bytes of queued calls, and the limit is {}; this peer has "
                     "more than its share",
                     all.used, all.limit)});
}

void ServerChannel::warn_of_oversized_call(std::uint64_t bytes) {
  events_.on_warning(fmt::format("refused a call of {} bytes; the limit is {}", bytes,
                                 settings_.max_message_bytes));
}

void ServerChannel::admit(ServerCallHandle call, std::uint64_t bytes) {
  if (call->inbound.too_late) {
    too_late_.push(std::move(call));
    return;
  }
  order_.keep_place(*call);
  if (bytes == 0) return receive_rest(std::move(call));
  admission_.add(std::move(call), bytes, Admission::Queue::kInOrder);
}

void ServerChannel::on_admitted(ServerCallHandle call) {
  // This may be another connection's event, which must not pay for the failure.
  const bool went_on = transport::had_memory([&] {
    if (call->inbound.is_whole) return start_in_turn(std::move(call));
    receive_rest(std::move(call));
  });
  if (!went_on) close(transport::out_of_memory());
}

void ServerChannel::deliver(ServerCallHandle call) {
  call->inbound.is_whole = true;
  if (call->inbound.too_late) {
    too_late_.push(std::move(call));
    return;
  }
  events_.on_message(std::move(call));
}

void ServerChannel::schedule(ServerCallHandle call, CallNeeds needs) {
  if (needs.in_order) {
    order_.keep_place(*call);
  } else {
    leave_order(*call);
  }
  std::uint64_t reply_bytes = needs.reply_bytes > kUnbudgetedBytes ? needs.reply_bytes : 0;
  if (settings_.scheme->is_rdma()) reply_bytes = call->chunks.reply_bytes;
  if (reply_bytes > 0) return admit_reply(std::move(call), reply_bytes);
  start_in_turn(std::move(call));
}

void ServerChannel::leave_order(ServerCall& call) {
  if (!ArrivalOrder::has_place(call)) return;
  ArrivalOrder::give_up_place(call);
  start_held_calls();
}

void ServerChannel::admit_reply(ServerCallHandle call, std::uint64_t bytes) {
  // A call may not hold a part of the budget while it waits for more, or two could wait for each
  // other. So a large record on TCP counts as inline memory from here on.
  if (call->memory.bulk_bytes() > 0) {
    count_inline(*call, call->inbound.message.size());
    Admission::shrink(*call, 0);
  }
  step(*call, WaitingFor::kMemory);
  const bool in_order = ArrivalOrder::has_place(*call);
  admission_.add(std::move(call), bytes,
                 in_order ? Admission::Queue::kInOrder : Admission::Queue::kOthers);
}

void ServerChannel::start_in_turn(ServerCallHandle call) {
  if (!ArrivalOrder::has_place(*call)) return lend(std::move(call));
  if (!order_.is_first(*call)) {
    step(*call, WaitingFor::kEarlierCall);
    return order_.hold(std::move(call));
  }
  ArrivalOrder::give_up_place(*call);
  lend(std::move(call));
  start_held_calls();
}

void ServerChannel::start_held_calls() {
  while (ServerCallHandle call = order_.next()) lend(std::move(call));
}

void ServerChannel::lend(ServerCallHandle call) {
  step(*call, WaitingFor::kHandler);
  events_.on_ready(std::move(call));
}

void ServerChannel::finish(ServerCallHandle call) {
  Handling& handling = call->handling;
  if (handling.on_answered) std::exchange(handling.on_answered, {})(*call);
  if (call->channel == nullptr) {
    call->transport::ListHook<RosterTag>::unlink();
    return Admission::release_orphan(*call);
  }
  ServerChannel& channel = *call->channel;
  channel.step(*call, WaitingFor::kSendQueue);
  channel.resources_.statistics.count_answer(*call);
  if (handling.max_results) channel.check_size_of_results(*call);
  // Even a rejection can have found no memory.
  const bool sent =
      handling.reply.ok() && transport::had_memory([&] { channel.send_reply(std::move(call)); });
  if (!sent) channel.close(transport::out_of_memory());
}

void ServerChannel::check_size_of_results(const ServerCall& call) {
  const Handling& handling = call.handling;
  if (handling.failed || handling.silent) return;
  const std::size_t bytes = handling.reply.written().size() - proto::kReplyHeaderBytes;
  if (bytes > handling.max_results) events_.on_large_results(call, bytes);
}

void ServerCall::reset() {
  if (progress.is_lent()) {
    // Either it was an orphan, or its loop has shut down. This may be any thread.
    memory = {};
  } else if (channel != nullptr) {
    channel->retire(*this);
  }
  caller.reset();
  handling.clear();
  inbound.message = {};
  pool.empty(inbound.storage);
  pool.empty(chunks.send);
}

void ServerChannel::retire(ServerCall& call) {
  resources_.statistics.end_stage(call);
  call.transport::ListHook<RosterTag>::unlink();
  // Only a closing connection drops a call that has a place, so no held call is due to start.
  ArrivalOrder::give_up_place(call);
  --live_count_;
  peer_watch_.note_reply_taken();
  admission_.release(call);
}

void ServerChannel::disown_calls() {
  admission_.stop_admitting();
  while (!live_.empty()) {
    ServerCall& call = transport::pop_front(live_);
    call.channel = nullptr;
    if (call.progress.is_lent()) {
      admission_.make_orphan(call);
      resources_.new_orphans.push_back(call);
    } else {
      ArrivalOrder::give_up_place(call);
      admission_.release(call);
    }
  }
}

bool ServerChannel::is_busy() const {
  const bool has_earlier_call = !live_.empty() && !live_.front().inbound.too_late;
  return has_earlier_call || traffic().unacknowledged > 0;
}

void ServerChannel::describe(ConnectionStatus& status) const {
  status.grant = grant_.now();
  status.buffer_bytes = admission_.inline_bytes() + admission_.bulk_bytes();
  for (const ServerCall& call : live_) ++status.calls.at(index_of(call.progress.waiting_for()));
  if (!live_.empty()) status.oldest_call = status_of(live_.front());
}

}  // namespace rdmarpc::channel
