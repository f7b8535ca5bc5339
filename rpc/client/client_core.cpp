#include "rpc/client/client_core.h"

#include "proto/rpc_message.h"
#include "rpc/client/call_outcome.h"

namespace rdmarpc::detail {
namespace {

constexpr int kClosingRounds = 100'000;

/// Calls keep their order while they wait for result memory, unless none comes back for this long.
constexpr std::chrono::seconds kMemoryPatience{1};

using transport::make_error;

Error cancelled() { return make_error(ErrorKind::kCancelled, {"the call was cancelled"}); }

std::optional<Error> check_sizes(const PendingCall& call) {
  if (!call.message.ok() || call.message.size() > channel::kMaxMessageBytes) {
    return make_error(ErrorKind::kInvalid,
                      {"the call cannot be encoded: it is over 1 GiB, or an argument or the "
                       "credentials are beyond their limits"});
  }
  std::uint64_t reply_bytes = std::min<std::uint64_t>(call.max_result_bytes, UINT32_MAX);
  for (const channel::ResultSink& sink : call.sinks)
    reply_bytes += xdr_padded(std::min<std::uint64_t>(sink.capacity, UINT32_MAX));
  if (reply_bytes > channel::kMaxMessageBytes) {
    return make_error(ErrorKind::kInvalid, {"the call allows for results of over 1 GiB"});
  }
  return std::nullopt;
}

}  // namespace

ClientCore::ClientCore(std::shared_ptr<Runtime> runtime, Destination destination,
                       const ClientOptions& options,
                       std::shared_ptr<std::atomic<std::uint32_t>> next_xid)
    : runtime_(std::move(runtime)),
      loop_(runtime_->loop()),
      records_(std::make_shared<channel::Recycler<PendingCall>>(runtime_->context())),
      decoder_copies_(std::make_shared<std::atomic<std::uint64_t>>(0)),
      next_xid_(std::move(next_xid)),
      call_timeout_(options.call_timeout),
      auth_sys_(options.auth_sys),
      connection_count_(options.connections),
      wait_out_outages_(options.wait_out_outages),
      destination_(std::move(destination)),
      paths_(destination_),
      memory_timer_(loop_,
                    [this] {
                      memory_is_stuck_ = true;
                      on_change();
                    }),
      worker_(loop_, [this] {
        complete_finished();
        connections_.remove_if([](const ClientConnection& each) { return each.done(); });
        dispatch();
      }) {
  if (options.huge_pages) runtime_->context().pool->use_huge_pages();
}

std::future<Result<>> ClientCore::open() {
  if (!destination_.reverse) {
    *next_xid_ = to_u32(runtime_->context().random());
    destination_.provider = runtime_->make_provider(*destination_.settings.scheme);
  }
  if (destination_.provider) {
    destination_.provider->on_warning([this](std::string_view message) { warn_later(message); });
  }
  std::future<Result<>> opened = opening_.emplace().get_future();
  for (std::uint32_t i = 0; i < connection_count_; ++i) {
    for (Path& path : paths_) add_connection(path);
  }
  return opened;
}

void ClientCore::add_connection(Path& path) {
  ClientConnection::Owner& owner = *this;
  connections_.emplace_back(runtime_->context(), destination_, path, owner).connect();
}

void ClientCore::close(Error why) {
  if (!std::exchange(closing_, true)) why_closed_ = std::move(why);
  records_->close();
  for (ClientConnection& connection : connections_) connection.drop(why_closed_);
  connections_.clear();
  destination_.provider.reset();
  waiting_.splice(waiting_.end(), pausing_);
  abort_waiting(why_closed_);
  memory_timer_.stop();
  // Callbacks and coroutines may start further calls, which fail in their turn.
  for (int round = 0; round < kClosingRounds && !finished_.empty(); ++round) {
    transport::had_memory([&] { complete_finished(); });
  }
  closed_ = true;
  worker_.unlink();
  if (!finished_.empty()) complete_later();
}

void ClientCore::abort_waiting(const Error& why) {
  waiting_.splice(waiting_.begin(), set_aside_);
  for (Path& path : paths_) waiting_.splice(waiting_.begin(), path.waiting);
  while (!waiting_.empty()) abort(waiting_.front(), transport::copy_of(why));
}

// This and others are on every call's path, but have rare callers too, which would keep them apart.
[[gnu::always_inline]] inline CallHandle ClientCore::take_record() {
  // The parent's records are behind locks that may be held for ever.
  CallHandle call(
      is_inherited()
          ? std::make_shared<channel::Recycler<PendingCall>>(transport::Context())->take().release()
          : records_->take().release());
  if (call->home == nullptr) {
    call->home = this;
    call->copied_bytes = decoder_copies_;
  }
  return call;
}

Call ClientCore::prepare_pause(transport::Duration time) {
  CallHandle call = take_record();
  call->kind = PendingCall::Kind::kPause;
  call->timeout = std::max(time, transport::Duration::zero());
  return Call(std::move(call));
}

Call ClientCore::prepare(const Procedure& procedure, const AuthSys* credentials) {
  CallHandle call = take_record();
  call->xid = next_xid_->fetch_add(1, std::memory_order_relaxed);
  call->timeout = call_timeout_;
  call->is_null_procedure = procedure.number == 0;
  call->max_result_bytes = Call::kDefaultMaxResults;
  proto::encode_call(call->message, call->xid, procedure, credentials);
  return Call(std::move(call));
}

void ClientCore::submit(Call request, Client::Callback done) {
  if (is_inherited()) {
    if (done) done(inherited("client"));
    return;
  }
  CallHandle call = std::move(request.call_);
  call->done = std::move(done);
  call->deadline = loop_.deadline(call->timeout);
  if (loop_.is_current()) return start(std::move(call));
  loop_.post([self = shared_from_this(), call = std::move(call)]() mutable {
    self->start(std::move(call));
  });
}

PendingCall& ClientCore::adopt(CallHandle handle) {
  PendingCall& call = *handle.release();
  call.core = this;
  call.connection = nullptr;
  call.sends = 0;
  call.own_bytes = 0;
  return call;
}

void ClientCore::start_pause(PendingCall& call) {
  if (call.timeout == transport::Duration::zero()) return finish(call);
  call.timer.start_at(call.deadline, {});
  pausing_.push_back(call);
}

void ClientCore::probe(ClientConnection& connection) {
  transport::had_memory([&] {
    Call request = prepare(probe_procedure_, default_credentials());
    if (!connection.can_probe(request.xid())) return;
    PendingCall& call = adopt(std::move(request.call_));
    call.kind = PendingCall::Kind::kProbe;
    call.timer.start(call_timeout_ / 2 + destination_.patience);
    if (const Result<> sent = connection.send(call); !sent)
      abort(call, transport::copy_of(sent.error()));
  });
}

void ClientCore::start(CallHandle handle) {
  PendingCall& call = adopt(std::move(handle));
  const bool is_pause = call.kind == PendingCall::Kind::kPause;
  statistics_.calls += is_pause ? 0 : 1;
  if (closing_) return abort(call, transport::copy_of(why_closed_));
  if ((call.serial & PendingCall::kCancelled) != 0) return abort(call, cancelled());
  if (is_pause) return start_pause(call);
  if (std::optional<Error> error = check_sizes(call)) return abort(call, std::move(*error));
  if (call.only_address != PendingCall::kAnyAddress && call.only_address >= paths_.size())
    return abort(call, make_error(ErrorKind::kInvalid, {"via() names no address of the client"}));
  if (paths_.size() > 1) {
    probe_procedure_ = proto::peek_procedure(call.message.written());
    probe_procedure_.number = 0;
  }
  call.own_bytes = destination_.provider ? ResultMemory::needed_by(call) : 0;
  call.timer.start_at(call.deadline, call.timeout);
  waiting_.push_back(call);
  dispatch();
  if (!waiting_.empty()) ++statistics_.credit_waits;
}

void ClientCore::dispatch() {
  if (paths_.size() > 1) {
    for (Path& path : paths_) dispatch_bound(path);
  }
  while (!set_aside_.empty() && result_memory_.has_room_for(set_aside_.front())) {
    if (!send_first(set_aside_)) return;
  }
  while (!waiting_.empty()) {
    const PendingCall& call = waiting_.front();
    const bool lacks_memory = call.own_bytes > 0 && !call.has_own_bytes &&
                              (!set_aside_.empty() || !result_memory_.has_room_for(call));
    if (!lacks_memory) {
      if (!send_first(waiting_)) return;
    } else if (memory_is_stuck_ || !set_aside_.empty()) {
      set_aside_.push_back(transport::pop_front(waiting_));
    } else {
      if (!memory_timer_.running()) memory_timer_.start(kMemoryPatience);
      return;
    }
  }
}

void ClientCore::dispatch_bound(Path& path) {
  while (!path.waiting.empty()) {
    PendingCall& call = path.waiting.front();
    if (paths_.is_avoided(path)) {
      abort(call, make_error(call.sends > 0 ? ErrorKind::kDisconnected : ErrorKind::kUnreachable,
                             {path.address->name, " is down, and the call may not go elsewhere"}));
      continue;
    }
    ClientConnection* const connection = choose_connection(call);
    if (connection == nullptr) return;
    send(call, *connection);
  }
}

/// False if no connection can take it now.
bool ClientCore::send_first(CallList& calls) {
  PendingCall& call = calls.front();
  const bool is_bound = call.only_address != PendingCall::kAnyAddress && paths_.size() > 1;
  ClientConnection* const connection = is_bound ? nullptr : choose_connection(call);
  if (!is_bound && connection == nullptr) return false;
  if (call.own_bytes > 0) result_memory_.take(call);
  if (is_bound) {
    Path& path = paths_[call.only_address];
    path.waiting.push_back(transport::pop_front(calls));
    dispatch_bound(path);
  } else {
    send(call, *connection);
  }
  return true;
}

[[gnu::always_inline]] inline void ClientCore::send(PendingCall& call,
                                                    ClientConnection& connection) {
  leave_stage(call);
  if (const Result<> sent = connection.send(call); !sent)
    return abort(call, transport::copy_of(sent.error()));
  if (call.sends++ > 0) ++statistics_.resends;
  ++connection.path().calls;
  call.last_address = connection.path().index;
  if (call.keeps_first_address) call.only_address = call.last_address;
}

[[gnu::always_inline]] inline ClientConnection* ClientCore::choose_connection(
    const PendingCall& call) {
  ClientConnection* idlest = nullptr;
  for (ClientConnection& connection : connections_) {
    connection.connect();
    const Path& path = connection.path();
    if (paths_.is_avoided(path)) {
      connection.test_path();
    } else if ((call.only_address == PendingCall::kAnyAddress || call.only_address == path.index) &&
               connection.get_ready_for(call) &&
               (idlest == nullptr || connection.in_flight() < idlest->in_flight())) {
      idlest = &connection;
    }
  }
  return idlest;
}

void ClientCore::cancel(CallId id) {
  std::uint64_t serial = id.serial_;
  if (id.call_ == nullptr || is_inherited() ||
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
  if (call.kind == PendingCall::Kind::kPause) return finish(call);
  const auto time_out = [&](std::initializer_list<std::string_view> why) {
    abort(call, make_error(ErrorKind::kTimedOut, why));
  };
  const std::string& name =
      call.connection != nullptr ? call.connection->path().address->name : destination_.name;
  for (ClientConnection& connection : connections_) connection.give_up_on_grant();
  if (call.connection != nullptr ||
      std::ranges::any_of(connections_, &ClientConnection::awaits_grant)) {
    return time_out({name, " did not answer in time"});
  }
  if (const Error outage = paths_.outage(); !outage.message.empty())
    return time_out({"timed out: ", outage.message});
  if (memory_is_stuck_ || memory_timer_.running() || (call.own_bytes > 0 && !set_aside_.empty())) {
    return time_out({"timed out waiting for earlier calls to free their memory for results"});
  }
  time_out({"timed out waiting for a credit from ", name});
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
  if (opening_) opening_->set_value({});
  opening_.reset();
  on_change();
}

void ClientCore::on_unreachable() {
  on_change();
  if (!paths_.are_all_out()) return;
  Error why = paths_.outage();
  if (!wait_out_outages_) abort_waiting(why);
  if (opening_) opening_->set_value(std::move(why));
  opening_.reset();
}

void ClientCore::on_lost(CallList& calls, const Error& why) {
  CallList again;
  while (!calls.empty()) {
    PendingCall& call = transport::pop_front(calls);
    call.connection = nullptr;
    const bool may_be_spoilt = call.offered_write_chunks && call.results_overlap_arguments();
    if (call.resendable && !may_be_spoilt && !call.settled() && !closing_) {
      again.push_back(call);
    } else {
      abort(call, transport::copy_of(why));
    }
  }
  waiting_.splice(waiting_.begin(), again);
  report_loss();
  on_change();
}

void ClientCore::on_retiring(Path& path) {
  add_connection(path);
  report_loss();
  on_change();
}

void ClientCore::report_loss() {
  if (!on_loss_ || closing_) return;
  loop_.post([weak = weak_from_this()] {
    const std::shared_ptr<ClientCore> self = weak.lock();
    if (self && self->on_loss_ && !self->closing_) self->on_loss_();
  });
}

void ClientCore::finish(PendingCall& call) {
  call.timer.stop();
  call.core = nullptr;
  if (call.has_own_bytes) {
    result_memory_.give_back(call);
    memory_is_stuck_ = false;
    memory_timer_.stop();
  }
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
  completing_.splice(completing_.end(), finished_);
  try {
    while (!completing_.empty()) {
      CallHandle call(&transport::pop_front(completing_));
      Client::Callback done = std::move(call->done);
      Result<Reply> outcome = outcome_of(std::move(call));
      if (done) done(std::move(outcome));
    }
  } catch (...) {
    // A callback has thrown. The other calls must still complete.
    finished_.splice(finished_.begin(), completing_);
    closed_ ? complete_later() : worker_.schedule();
    throw;
  }
}

Result<Reply> ClientCore::outcome_of(CallHandle call) {
  if (call->kind != PendingCall::Kind::kRemote) {
    if (call->failure) return *std::move(call->failure);
    call->results = {};
    return Reply(std::move(call));
  }
  if (call->own_bytes > 0 && !call->failure) ResultMemory::shrink_to_fit(*call);
  if (std::optional<Error> failure = failure_of(*call, paths_[call->last_address].address->name)) {
    ++statistics_.failures;
    return std::move(*failure);
  }
  if (on_warning_) transport::had_memory([&] { warn_of_large_results(*call); });
  return Reply(std::move(call));
}

void ClientCore::warn_of_large_results(const PendingCall& call) {
  const std::optional<std::string> warning = warning_for(call);
  if (!warning) return;
  const Procedure called = proto::peek_procedure(call.message.written());
  if (std::ranges::count(warned_of_, called) > 0) return;
  warned_of_.push_back(called);
  on_warning_(*warning);
}

/// A provider warns in the middle of its work, where the application must not come in.
void ClientCore::warn_later(std::string_view message) {
  transport::had_memory([&] {
    loop_.post([self = shared_from_this(), text = std::string(message)] {
      if (self->on_warning_ && !self->closing_) self->on_warning_(text);
    });
  });
}

ClientStatistics ClientCore::statistics() const {
  ClientStatistics statistics = statistics_;
  statistics.calls_waiting = waiting_.size() + set_aside_.size() + paths_.waiting_calls();
  for (const ClientConnection& connection : connections_) {
    statistics.calls_in_flight += connection.in_flight();
    statistics.credits += connection.window();
  }
  statistics.transport = runtime_->context().counters;
  statistics.transport.copied_bytes += *decoder_copies_;
  statistics.pinned_bytes = runtime_->context().pinned->bytes();
  return statistics;
}

}  // namespace rdmarpc::detail
