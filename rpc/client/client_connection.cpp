#include "rpc/client/client_connection.h"

namespace rdmarpc::detail {
namespace {

using namespace std::chrono_literals;

constexpr transport::Duration kFirstPause = 10ms;
constexpr std::uint32_t kMostDoublings = 7;
constexpr transport::Duration kAbandonedCheck = 1s;
constexpr std::uint32_t kMostAbandonedChecks = 10;
/// A server may hold calls for long, so silence alone says nothing. After this many checks it gets
/// a probe, and then as many again to answer that.
constexpr std::uint32_t kSilentChecks = 2;

}  // namespace

ClientConnection::ClientConnection(transport::Context& context, Destination& destination,
                                   Path& path, Owner& owner)
    : context_(context),
      destination_(destination),
      path_(path),
      owner_(owner),
      attempt_(*context.loop, [this] { on_attempt_expired(); }),
      pause_(*context.loop, [this] { owner_.on_change(); }),
      abandoned_timer_(*context.loop, [this] { check_abandoned(); }),
      silence_timer_(*context.loop, [this] { check_silence(); }) {}

void ClientConnection::connect() {
  if (channel_ || retiring_ || pause_.running() || attempt_.running()) return;
  const bool began = transport::had_memory([&] { channel_ = open_channel(); });
  attempt_.start(began ? destination_.connect_timeout / std::ssize(path_.address->resolved)
                       : transport::Duration::zero());
  if (is_watched()) silence_timer_.start(destination_.patience / 2);
}

std::unique_ptr<channel::ClientChannel> ClientConnection::open_channel() {
  if (const std::optional<Destination::Reverse>& reverse = destination_.reverse)
    return channel::connect_reverse(context_, *reverse->wire, reverse->info, *this);
  const transport::SocketAddress& address = path_.address->resolved[address_];
  const channel::Settings& settings = destination_.settings;
  return destination_.provider
             ? channel::connect_rdma(context_, *destination_.provider, address, settings, *this)
             : channel::connect_tcp(context_, address, settings, *this);
}

void ClientConnection::on_attempt_expired() {
  if (!channel_) return on_closed(transport::out_of_memory());
  channel_->close({ErrorKind::kTimedOut, "timed out"});
}

void ClientConnection::on_connected(ConnectionInfo info) {
  if (destination_.serve_reverse && channel_->reverse_wire()->limits().credits > 0)
    destination_.serve_reverse(*channel_->reverse_wire(), path_.address->resolved[address_]);
  attempt_.stop();
  connected_ = true;
  awaits_grant_ = channel_->has_grants();
  asked_for_grant_ = false;
  addresses_tried_ = 0;
  silent_checks_ = 0;
  silence_timer_.stop();
  probed_at_.reset();
  ++path_.connected;
  path_.outage = {};
  owner_.on_connected(std::move(info));
}

/// Until its first reply, a connection has one credit (RFC 8166, 3.3.3). A call that the server
/// holds would keep that, and nothing else could be sent. So an empty call goes first.
bool ClientConnection::ask_for_grant(const PendingCall& first) {
  if (std::exchange(asked_for_grant_, true)) return false;
  if (!transport::had_memory([&] { channel_->ask_for_grant(~first.xid); })) {
    channel_->close(transport::out_of_memory());
  }
  probed_at_ = silent_checks_;
  watch_silence();
  return false;
}

/// This does not end the backing off: the real call may be what breaks each connection.
void ClientConnection::on_grant() { note_answer(); }

void ClientConnection::note_answer() {
  awaits_grant_ = false;
  silent_checks_ = 0;
  probed_at_.reset();
  path_.is_down = false;
  owner_.on_change();
}

void ClientConnection::on_closed(const Error& why) {
  const std::string& name = path_.address->name;
  if (connected_) {
    const bool never_answered = awaits_grant_ && asked_for_grant_;
    path_.outage =
        transport::make_error(why.kind, {"lost the connection to ", name, ": ", why.message});
    // So that calls do not go back to an address that takes connections and then breaks them.
    if (path_.connected == 1 && (never_answered || fruitless_ > 0)) path_.is_down = true;
    drop(path_.outage);
    back_off();
    if (never_answered) owner_.on_unreachable();
    return;
  }
  Error error = transport::make_error(
      why.kind == ErrorKind::kDisconnected ? ErrorKind::kUnreachable : why.kind,
      {"cannot connect to ", name, ": ", why.message});
  error.code = why.code;
  drop(error);
  address_ = (address_ + 1) % path_.address->resolved.size();
  if (++addresses_tried_ < path_.address->resolved.size()) return connect();
  addresses_tried_ = 0;
  back_off();
  path_.outage = std::move(error);
  if (path_.connected == 0) path_.is_down = true;
  owner_.on_unreachable();
}

void ClientConnection::drop(const Error& why) {
  channel_.reset();
  attempt_.stop();
  pause_.stop();
  abandoned_timer_.stop();
  silence_timer_.stop();
  in_flight_count_ = 0;
  if (!std::exchange(connected_, false)) return;
  --path_.connected;
  owner_.on_lost(in_flight_, why);
}

void ClientConnection::back_off() {
  // A connection that worked is tried again at once. Jitter keeps many clients out of step.
  if (fruitless_++ == 0) return pause_.start({});
  const transport::Duration most = kFirstPause * (1 << std::min(fruitless_ - 2, kMostDoublings));
  std::uniform_int_distribution<transport::Duration::rep> jitter(most.count() / 2, most.count());
  pause_.start(transport::Duration(jitter(context_.random)));
}

Result<> ClientConnection::send(PendingCall& call) {
  // A call that is half sent may have keys, so it stays in flight until the connection has closed.
  Result<> sent;
  if (!transport::had_memory([&] { sent = channel_->send(call); })) {
    channel_->close(transport::out_of_memory());
  }
  if (!sent) return sent;
  call.connection = this;
  in_flight_.push_back(call);
  ++in_flight_count_;
  if (is_watched()) {
    if (call.kind == PendingCall::Kind::kProbe) probed_at_ = silent_checks_;
    watch_silence();
  }
  return sent;
}

void ClientConnection::test_path() {
  if (connected_ && !retiring_ && !probed_at_) owner_.probe(*this);
}

void ClientConnection::watch_silence() {
  if (is_watched() && !silence_timer_.running())
    silence_timer_.start(destination_.patience / (2 * kSilentChecks));
}

void ClientConnection::check_silence() {
  if (!connected_) {
    // The attempt goes on, but the calls that are bound to this address must not wait for it.
    if (path_.connected == 0 && owner_.has_substitute(path_)) path_.is_down = true;
    return owner_.on_change();
  }
  if (in_flight_count_ == 0 && abandoned() == 0) {
    silent_checks_ = 0;
    return probed_at_.reset();
  }
  watch_silence();
  ++silent_checks_;
  if (!probed_at_) {
    if (silent_checks_ >= kSilentChecks) owner_.probe(*this);
  } else if (silent_checks_ >= *probed_at_ + kSilentChecks && owner_.has_substitute(path_)) {
    path_.is_down = true;
    channel_->close({ErrorKind::kDisconnected, "it fell silent"});
  }
}

void ClientConnection::on_reply() {
  fruitless_ = 0;
  last_check_.replied_since = true;
  note_answer();
}

void ClientConnection::on_released(channel::ClientCall& call) {
  --in_flight_count_;
  owner_.on_released(static_cast<PendingCall&>(call));
}

void ClientConnection::abandon(PendingCall& call) {
  if (!transport::had_memory([&] { channel_->abandon(call); })) {
    channel_->close(transport::out_of_memory());
  }
  watch_abandoned();
}

void ClientConnection::give_up_on_grant() {
  if (awaits_grant()) watch_abandoned();
}

std::uint32_t ClientConnection::abandoned() const {
  return channel_->abandoned() + (awaits_grant_ && asked_for_grant_ ? 1 : 0);
}

void ClientConnection::watch_abandoned() {
  if (abandoned_timer_.running()) return;
  last_check_ = {.abandoned = abandoned()};
  abandoned_timer_.start(kAbandonedCheck);
}

/// Only a reply or a new connection brings back an abandoned call's credit. The old connection
/// stays until its other calls are done, so they do not pay for that.
void ClientConnection::check_abandoned() {
  if (retiring_ || abandoned() == 0) return;
  abandoned_timer_.start(kAbandonedCheck);
  if (!needs_successor()) return;
  owner_.on_retiring(path_);
  retiring_ = true;
}

bool ClientConnection::needs_successor() {
  const std::uint32_t abandoned = this->abandoned();
  const AbandonedCheck before = std::exchange(
      last_check_,
      {.count = last_check_.count + 1, .abandoned = abandoned, .had_calls = in_flight_count_ > 0});
  const bool fill_window = abandoned >= usable_window();
  if (channel_->has_grants()) {
    return (fill_window && owner_.has_waiting_calls()) || last_check_.count >= kMostAbandonedChecks;
  }
  // On TCP a server never says that it has stopped reading. The sign is that later calls go
  // unanswered too.
  const bool later_calls_wait = before.had_calls || abandoned > before.abandoned;
  return fill_window || (later_calls_wait && !before.replied_since);
}

}  // namespace rdmarpc::detail
