#include "rpc/channel/server_channel.h"

#include <fmt/core.h>

namespace rdmarpc::channel {
namespace {

/// A peer is looked at this often in each timeout.
constexpr int kChecksPerTimeout = 6;
constexpr int kQuietChecksBeforeProbe = 2;
/// The part of the timeout that a stalled peer may hold memory for, while another address starves.
constexpr int kStarvationDivisor = 30;
/// What a call takes beside its message: its record, and a small reply.
constexpr std::size_t kRecordBytes = 1536;
constexpr std::uint32_t kGrantDivisor = 8;

constexpr std::size_t index_of(WaitingFor stage) { return static_cast<std::size_t>(stage); }

WaitingFor waiting_for(const ServerCall& call) {
  return call.queued ? WaitingFor::kWorker : call.stage;
}

}  // namespace

CallStatus status_of(const ServerCall& call) {
  CallStatus status{.xid = call.over_rdma ? call.chunks.xid : 0,
                    .age = call.loop->now() - call.arrived,
                    .waiting_for = waiting_for(call)};
  // A Long Call's header is in a chunk.
  const bool has_header = !call.over_rdma || call.stage > WaitingFor::kPeerData ||
                          call.chunks.proc == proto::RdmaProc::kMsg;
  if (const auto prefix = proto::peek_prefix(has_header ? call.message : Bytes())) {
    status.xid = prefix->xid;
    status.procedure = proto::peek_procedure(call.message);
  }
  return status;
}

ServerChannel::ServerChannel(ServerResources& resources, const transport::SocketAddress& peer,
                             const Settings& settings, Events& events)
    : resources_(resources),
      peer_(peer),
      account_(resources.budget->account_of(peer)),
      settings_(settings),
      events_(events),
      incoming_(resources.budget, *account_, [this](ServerCall& call) { admitted(call); }),
      arrived_(resources.budget, *account_, [this](ServerCall& call) { admitted(call); }),
      check_timer_(*resources.context.loop, [this] { check_peer(); }) {
  ++resources_.connections;
  check_timer_.start(settings_.queue_pair.peer_timeout / kChecksPerTimeout);
}

ServerChannel::~ServerChannel() {
  --resources_.connections;
  incoming_.clear();
  arrived_.clear();
  undelivered_.clear();
  while (!live_.empty()) {
    ServerCall& call = transport::pop_front(live_);
    // A handler may keep its arguments for long, but there will be no reply to make room for.
    shrink(call, call.lent() ? call.message.size() : 0);
    call.channel = nullptr;
    if (call.admitted_by == nullptr) call.budget_bytes = 0;
    if (call.lent()) {
      call.budget = resources_.budget;
      call.account = account_;
      resources_.orphans.push_back(call);
    } else {
      resources_.budget->inline_bytes -= call.inline_bytes;
      ServerCallHandle(&call).reset();
    }
  }
}

ServerCall& ServerChannel::open_call(std::size_t bytes) {
  ServerCall& call = *resources_.calls->take().release();
  call.channel = this;
  call.admitted_by = nullptr;
  call.stage = WaitingFor::kMemory;
  call.staged = call.arrived = resources_.measures_time ? call.loop->now() : call.loop->recent();
  call.silent = false;
  call.too_late = resources_.draining;
  call.over_rdma = settings_.scheme != proto::Scheme::kTcp;
  call.reply_room = kMaxMessageBytes;
  call.inline_bytes = 0;
  call.peer = peer();
  live_.push_back(call);
  undelivered_.push_back(call);
  ++live_count_;
  quiet_checks_ = 0;
  charge_inline(call, kRecordBytes + bytes);
  return call;
}

void ServerChannel::charge_inline(ServerCall& call, std::size_t bytes) {
  call.inline_bytes += bytes;
  inline_bytes_ += bytes;
  const std::uint64_t all = resources_.budget->inline_bytes += bytes;
  const std::uint64_t limit = resources_.inline_limit;
  if (all <= limit || live_count_ == 1 || inline_bytes_ <= limit / resources_.connections) return;
  // An error for each call would reach applications. After this, a client sends its calls again.
  close({ErrorKind::kNoResources,
         fmt::format("the server has {} bytes of queued calls, and the limit is {}; this peer has "
                     "more than its share",
                     all, limit)});
}

std::uint32_t ServerChannel::grant() const {
  const MemoryBudget& budget = *resources_.budget;
  std::uint64_t credits = std::min({settings_.credits, resources_.max_grant,
                                    settings_.has_own_credits ? UINT32_MAX : resources_.credits});
  if (budget.has_waiters()) credits /= kGrantDivisor;
  if (const std::uint64_t calm = resources_.inline_limit / 2; budget.inline_bytes > calm) {
    credits = std::min(credits, calm / resources_.connections /
                                    (kRecordBytes + settings_.queue_pair.receive_bytes));
  }
  return std::max(to_u32(credits), 1U);
}

void ServerChannel::admit(ServerCall& call, std::uint64_t bytes, bool whole) {
  if (call.too_late) return;
  if (bytes == 0) return on_admitted(call);
  enter(call, WaitingFor::kMemory);
  // A call that waits for an earlier one must not hold the memory that the earlier one needs.
  (whole && !resources_.keeps_order ? arrived_ : incoming_).add(call, bytes);
}

void ServerChannel::admitted(ServerCall& call) {
  enter(call, WaitingFor::kPeerData);
  // This may be another connection's event, which must not pay for the failure.
  if (!transport::had_memory([&] { on_admitted(call); })) close(transport::out_of_memory());
}

void ServerChannel::shrink(ServerCall& call, std::uint64_t bytes) {
  if (call.admitted_by != nullptr) call.admitted_by->shrink(call, bytes);
}

void ServerChannel::check_peer() {
  const transport::Duration period = settings_.queue_pair.peer_timeout / kChecksPerTimeout;
  check_timer_.start(period);
  if (++quiet_checks_ >= kQuietChecksBeforeProbe && !probing_) {
    quiet_checks_ = 0;
    if (!transport::had_memory([&] { probing_ = probe(); })) close(transport::out_of_memory());
  }
  close_if_stalled(period);
}

void ServerChannel::on_starvation() {
  if (incoming_.held_bytes() + arrived_.held_bytes() == 0) return;
  close_if_stalled(settings_.queue_pair.peer_timeout / kStarvationDivisor);
}

/// Each direction has its own clock, so that replies to small calls cannot cover for an unanswered
/// Read.
void ServerChannel::close_if_stalled(transport::Duration patience) {
  bool receiving = false;
  bool replying = probing_;
  bool holds_memory = false;
  for (const ServerCall& call : live_) {
    receiving =
        receiving || call.stage == WaitingFor::kReadDepth || call.stage == WaitingFor::kPeerData;
    replying = replying || call.stage == WaitingFor::kSendQueue;
    holds_memory = holds_memory || (call.admitted_by != nullptr && !call.lent());
  }

  // A longer gap means that this process was not running, which is not the peer's fault.
  const transport::Duration timeout = settings_.queue_pair.peer_timeout;
  const transport::Duration period = timeout / kChecksPerTimeout;
  const transport::TimePoint now = context().loop->now();
  const transport::Duration elapsed = std::min(now - std::exchange(last_look_, now), period);
  const transport::Traffic moved = receiving || replying ? traffic() : transport::Traffic();
  const transport::Duration inbound = inbound_.look(receiving, moved.received, elapsed);
  const transport::Duration stalled =
      std::max(inbound, outbound_.look(replying, moved.delivered, elapsed));
  const bool needed = holds_memory && resources_.budget->has_waiters();
  if (stalled < (needed ? patience : period * kChecksPerTimeout)) return;

  if (holds_memory) resources_.budget->distrust(*account_, 2 * timeout);
  close({ErrorKind::kTimedOut, fmt::format("the peer stalled: it has {} for {:.3g} s{}",
                                           inbound == stalled ? "not sent the data of its calls"
                                                              : "taken nothing that was sent to it",
                                           std::chrono::duration<double>(stalled).count(),
                                           needed ? ", and holds memory that others need" : "")});
}

void ServerChannel::deliver(ServerCall& call) {
  if (call.too_late) return;
  if (&undelivered_.front() != &call && events_.needs_order(call.message)) {
    return enter(call, WaitingFor::kEarlierCall);
  }
  lend(call);
  deliver_held();
}

void ServerChannel::withdraw(ServerCall& call) {
  enter(call, WaitingFor::kSendQueue);
  call.transport::ListHook<ArrivalTag>::unlink();
  deliver_held();
}

void ServerChannel::deliver_held() {
  while (!undelivered_.empty() && undelivered_.front().stage == WaitingFor::kEarlierCall) {
    lend(undelivered_.front());
  }
}

void ServerChannel::lend(ServerCall& call) {
  call.transport::ListHook<ArrivalTag>::unlink();
  enter(call, WaitingFor::kHandler);
  events_.on_call(ServerCallHandle(&call));
}

void ServerChannel::finish(ServerCallHandle call) {
  if (call->on_answered) std::exchange(call->on_answered, {})(*call);
  if (call->channel == nullptr) {
    call->transport::ListHook<LiveTag>::unlink();
    call->budget->inline_bytes -= call->inline_bytes;
    return call->budget->give_back(*call->account, call->budget_bytes);
  }
  ServerCall& answered = *call.release();
  ServerChannel& channel = *answered.channel;
  channel.enter(answered, WaitingFor::kSendQueue);
  channel.count_answer(answered);
  if (answered.max_results) channel.warn_if_results_exceed_bound(answered);
  // Even a rejection can have found no memory.
  if (!answered.reply.ok() || !transport::had_memory([&] { channel.send_reply(answered); })) {
    channel.close(transport::out_of_memory());
  }
}

/// On tcp:// such a reply gets through, so the program would fail only when it moved to RDMA.
void ServerChannel::warn_if_results_exceed_bound(const ServerCall& call) {
  if (call.failed || call.silent || warned_of_results_) return;
  const std::size_t results = call.reply.written().size() - proto::kReplyHeaderBytes;
  if (results <= call.max_results) return;
  const Procedure& called = call.header.procedure;
  warned_of_results_ = transport::had_memory([&] {
    events_.on_warning(fmt::format(
        "procedure {} of program {}, version {}, gave {} bytes of results, and its MAX_REPLY is "
        "{}; "
        "on RDMA such a call fails",
        called.number, called.program, called.version, results, call.max_results.value_or(0)));
  });
}

void ServerChannel::measure(ServerCall& call) {
  const transport::TimePoint now = call.loop->now();
  const transport::Duration queued = std::exchange(call.queued_for, {});
  resources_.waited[index_of(WaitingFor::kWorker)] += queued;
  resources_.waited[index_of(call.stage)] += now - std::exchange(call.staged, now) - queued;
}

void ServerChannel::count_answer(const ServerCall& call) const {
  if (call.statistics == nullptr) return;
  ProcedureStatistics& statistics = *call.statistics;
  ++statistics.calls;
  statistics.errors += call.failed ? 1 : 0;
  if (!resources_.measures_time) return;
  const transport::Duration time = call.staged - call.arrived;
  const auto* const bound = std::ranges::lower_bound(
      kLatencyBounds, std::chrono::ceil<std::chrono::microseconds>(time).count());
  statistics.time += time;
  ++statistics.latencies.at(static_cast<std::size_t>(bound - kLatencyBounds.begin()));
}

void ServerChannel::describe(ConnectionStatus& status) const {
  status.grant = grant();
  status.buffer_bytes = inline_bytes_;
  for (const ServerCall& call : live_) {
    ++status.calls.at(index_of(waiting_for(call)));
    if (call.admitted_by != nullptr) status.buffer_bytes += call.budget_bytes;
  }
  if (!live_.empty()) status.oldest_call = status_of(live_.front());
}

void ServerChannel::retire(ServerCall& call) {
  const ServerCallHandle ending(&call);
  enter(call, call.stage);
  call.transport::ListHook<LiveTag>::unlink();
  --live_count_;
  inline_bytes_ -= call.inline_bytes;
  resources_.budget->inline_bytes -= call.inline_bytes;
  outbound_.note_progress();
  shrink(call, 0);
}

}  // namespace rdmarpc::channel
