#include "rpc/client_core.h"

#include "proto/rpc_message.h"

namespace rdmarpc::detail {
namespace {

constexpr int kClosingRounds = 100'000;

Error cancelled() { return {ErrorKind::kCancelled, "the call was cancelled"}; }
Error client_closed() { return {ErrorKind::kCancelled, "the client was closed"}; }

std::optional<Error> check_sizes(const PendingCall& call) {
  if (!call.message.ok() || call.message.size() > channel::kMaxMessageBytes) {
    return Error{ErrorKind::kInvalid,
                 "the call cannot be encoded: it is over 1 GiB, or an argument or the credentials "
                 "are beyond their limits"};
  }
  std::uint64_t reply_bytes = std::min<std::uint64_t>(call.max_result_bytes, UINT32_MAX);
  for (const channel::ResultSink& sink : call.sinks) reply_bytes += xdr_padded(sink.capacity);
  if (reply_bytes > channel::kMaxMessageBytes) {
    return Error{ErrorKind::kInvalid, "the call allows for results of over 1 GiB"};
  }
  return std::nullopt;
}

}  // namespace

ClientCore::ClientCore(std::shared_ptr<Runtime> runtime, Destination destination,
                       const ClientOptions& options)
    : runtime_(std::move(runtime)),
      loop_(runtime_->loop()),
      records_(std::make_shared<channel::Recycler<PendingCall>>(runtime_->context())),
      decoder_copies_(std::make_shared<std::atomic<std::uint64_t>>(0)),
      call_timeout_(options.call_timeout),
      auth_sys_(options.auth_sys),
      connection_count_(options.connections),
      wait_out_outages_(options.wait_out_outages),
      destination_(std::move(destination)),
      worker_(loop_, [this] {
        complete_finished();
        connections_.remove_if([](const ClientConnection& each) { return each.done(); });
        dispatch();
      }) {}

std::future<Result<>> ClientCore::open() {
  next_xid_ = to_u32(runtime_->context().random());
  destination_.provider = runtime_->make_provider(destination_.settings.scheme);
  for (std::uint32_t i = 0; i < connection_count_; ++i) add_connection();
  return opening_.emplace().get_future();
}

void ClientCore::add_connection() {
  ClientConnection::Owner& owner = *this;
  connections_.emplace_back(runtime_->context(), destination_, owner).connect();
}

void ClientCore::close() {
  closing_ = true;
  records_->close();
  for (ClientConnection& connection : connections_) connection.drop(client_closed());
  connections_.clear();
  destination_.provider.reset();
  while (!waiting_.empty()) abort(waiting_.front(), client_closed());
  // Callbacks and coroutines may start further calls, which fail in their turn.
  for (int round = 0; round < kClosingRounds && !finished_.empty(); ++round) complete_finished();
  closed_ = true;
  worker_.unlink();
  if (!finished_.empty()) complete_later();
}

Call ClientCore::prepare(const Procedure& procedure, const AuthSys* credentials) {
  CallHandle call(records_->take().release());
  if (!call->copied_bytes) call->copied_bytes = decoder_copies_;
  call->xid = next_xid_.fetch_add(1, std::memory_order_relaxed);
  call->timeout = call_timeout_;
  call->max_result_bytes = Call::kDefaultMaxResults;
  proto::encode_call(call->message, call->xid, procedure, credentials);
  return Call(std::move(call));
}

void ClientCore::submit(Call request, Client::Callback done) {
  CallHandle call = std::move(request.call_);
  call->done = std::move(done);
  call->deadline = loop_.deadline(call->timeout);
  if (loop_.is_current()) return start(std::move(call));
  loop_.post([self = shared_from_this(), call = std::move(call)]() mutable {
    self->start(std::move(call));
  });
}

void ClientCore::start(CallHandle handle) {
  PendingCall& call = *handle.release();
  ++statistics_.calls;
  call.core = this;
  call.connection = nullptr;
  call.sends = 0;
  if (closing_) return abort(call, client_closed());
  if ((call.serial & PendingCall::kCancelled) != 0) return abort(call, cancelled());
  if (std::optional<Error> error = check_sizes(call)) return abort(call, std::move(*error));
  call.timer.start_at(call.deadline);
  waiting_.push_back(call);
  dispatch();
  if (!waiting_.empty()) ++statistics_.credit_waits;
}

void ClientCore::dispatch() {
  while (!waiting_.empty()) {
    ClientConnection* const connection = choose_connection(waiting_.front().xid);
    if (connection == nullptr) return;
    PendingCall& call = transport::pop_front(waiting_);
    if (const Result<> sent = connection->send(call); !sent) {
      abort(call, sent.error());
    } else if (call.sends++ > 0) {
      ++statistics_.resends;
    }
  }
}

ClientConnection* ClientCore::choose_connection(std::uint32_t xid) {
  ClientConnection* idlest = nullptr;
  for (ClientConnection& connection : connections_) {
    connection.connect();
    if (connection.can_send(xid) &&
        (idlest == nullptr || connection.in_flight() < idlest->in_flight())) {
      idlest = &connection;
    }
  }
  return idlest;
}

void ClientCore::cancel(CallId id) {
  std::uint64_t serial = id.serial_;
  if (id.call_ == nullptr ||
      !id.call_->serial.compare_exchange_strong(serial, serial | PendingCall::kCancelled)) {
    return;
  }
  loop_.post([self = shared_from_this(), &call = *id.call_, serial] {
    if (call.core != nullptr && call.serial == (serial | PendingCall::kCancelled)) {
      self->abort(call, cancelled());
    }
  });
}

void ClientCore::on_deadline(PendingCall& call) {
  if (call.connection != nullptr) {
    return abort(call, {ErrorKind::kTimedOut, destination_.name + " did not answer in time"});
  }
  abort(call, {ErrorKind::kTimedOut,
               outage_.empty() ? "timed out waiting for a credit from " + destination_.name
                               : "timed out: " + outage_});
}

void ClientCore::abort(PendingCall& call, Error why) {
  if (!call.settled()) {
    why.may_have_run = call.sends > 0;
    call.failure = std::move(why);
  }
  if (call.connection != nullptr) return call.connection->abandon(call);
  finish(call);
}

void ClientCore::on_connected(ConnectionInfo info) {
  ++statistics_.connections_made;
  info_ = std::move(info);
  outage_.clear();
  if (opening_) opening_->set_value({});
  opening_.reset();
  on_change();
}

void ClientCore::on_unreachable(Error why) {
  outage_ = why.message;
  const bool any_left = std::ranges::any_of(
      connections_, [](const ClientConnection& each) { return each.window() > 0; });
  while (!wait_out_outages_ && !any_left && !waiting_.empty()) abort(waiting_.front(), why);
  if (opening_) opening_->set_value(std::move(why));
  opening_.reset();
}

void ClientCore::on_lost(CallList& calls, const Error& why) {
  outage_ = why.message;
  CallList again;
  while (!calls.empty()) {
    PendingCall& call = transport::pop_front(calls);
    call.connection = nullptr;
    if (call.resendable && !call.settled() && !closing_) {
      again.push_back(call);
    } else {
      abort(call, why);
    }
  }
  waiting_.splice(waiting_.begin(), again);
  on_change();
}

void ClientCore::on_retiring() {
  add_connection();
  on_change();
}

void ClientCore::finish(PendingCall& call) {
  call.timer.stop();
  call.core = nullptr;
  leave_stage(call);
  finished_.push_back(call);
  if (!closed_) return worker_.schedule();
  complete_later();
}

/// Nothing else keeps a closed client alive for a call that comes too late.
void ClientCore::complete_later() {
  loop_.post([self = shared_from_this()] { self->complete_finished(); });
}

void ClientCore::complete_finished() {
  // Only those that are due now: a callback may start a call that fails at once, for ever.
  CallList due;
  due.swap(finished_);
  while (!due.empty()) {
    CallHandle call(&transport::pop_front(due));
    Client::Callback done = std::move(call->done);
    Result<Reply> outcome = outcome_of(std::move(call));
    if (!outcome) ++statistics_.failures;
    if (done) done(std::move(outcome));
  }
}

Result<Reply> ClientCore::outcome_of(CallHandle call) const {
  XdrReader in(call->reply);
  std::optional<Error> failure = std::move(call->failure);
  if (!failure) {
    const std::optional<Rejection> rejection = proto::decode_reply(in);
    if (!in.ok()) {
      return Error{ErrorKind::kProtocol, destination_.name + " sent a malformed RPC reply", true};
    }
    if (rejection) failure = proto::rejection_error(*rejection);
  }
  if (failure) {
    failure->may_have_run = failure->may_have_run || call->sends > 1;
    return std::move(*failure);
  }
  call->results = in.rest();
  return Reply(std::move(call));
}

ClientStatistics ClientCore::statistics() const {
  ClientStatistics statistics = statistics_;
  statistics.calls_waiting = waiting_.size();
  for (const ClientConnection& connection : connections_) {
    statistics.calls_in_flight += connection.in_flight();
    statistics.credits += connection.window();
  }
  statistics.transport = runtime_->context().counters;
  statistics.transport.copied_bytes += *decoder_copies_;
  return statistics;
}

}  // namespace rdmarpc::detail
