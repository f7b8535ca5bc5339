#include "rpc/client_connection.h"

#include <fmt/core.h>

namespace rdmarpc::detail {
namespace {

using namespace std::chrono_literals;

constexpr transport::Duration kFirstPause = 10ms;
constexpr std::uint32_t kMostDoublings = 7;
constexpr transport::Duration kAbandonedCheck = 1s;
constexpr std::uint32_t kMostAbandonedChecks = 10;

}  // namespace

ClientConnection::ClientConnection(transport::Context& context, Destination& destination,
                                   Owner& owner)
    : context_(context),
      destination_(destination),
      owner_(owner),
      timer_(*context.loop, [this] { on_timer(); }),
      abandoned_timer_(*context.loop, [this] { check_abandoned(); }) {}

void ClientConnection::connect() {
  if (channel_ || retiring_ || timer_.running()) return;
  const transport::SocketAddress& address = destination_.addresses[address_];
  const channel::Settings& settings = destination_.settings;
  channel_ = destination_.provider
                 ? channel::connect_rdma(context_, *destination_.provider, address, settings, *this)
                 : channel::connect_tcp(context_, address, settings, *this);
  timer_.start(destination_.connect_timeout / std::ssize(destination_.addresses));
}

void ClientConnection::on_timer() {
  if (!channel_) return owner_.on_change();
  channel_->close({ErrorKind::kTimedOut, "timed out"});
}

void ClientConnection::on_connected(ConnectionInfo info) {
  timer_.stop();
  connected_ = true;
  addresses_tried_ = 0;
  owner_.on_connected(std::move(info));
}

void ClientConnection::on_closed(const Error& why) {
  const std::string& name = destination_.name;
  if (connected_) {
    drop({why.kind, fmt::format("lost the connection to {}: {}", name, why.message)});
    return back_off();
  }
  Error error{why.kind == ErrorKind::kDisconnected ? ErrorKind::kUnreachable : why.kind,
              fmt::format("cannot connect to {}: {}", name, why.message)};
  drop(error);
  address_ = (address_ + 1) % destination_.addresses.size();
  if (++addresses_tried_ < destination_.addresses.size()) return connect();
  addresses_tried_ = 0;
  back_off();
  owner_.on_unreachable(std::move(error));
}

void ClientConnection::drop(const Error& why) {
  channel_.reset();
  timer_.stop();
  abandoned_timer_.stop();
  in_flight_count_ = 0;
  if (std::exchange(connected_, false)) owner_.on_lost(in_flight_, why);
}

void ClientConnection::back_off() {
  // A connection that worked is tried again at once. Jitter keeps many clients out of step.
  if (fruitless_++ == 0) return timer_.start({});
  const transport::Duration most = kFirstPause * (1 << std::min(fruitless_ - 2, kMostDoublings));
  std::uniform_int_distribution<transport::Duration::rep> jitter(most.count() / 2, most.count());
  timer_.start(transport::Duration(jitter(context_.random)));
}

Result<> ClientConnection::send(PendingCall& call) {
  Result<> sent = channel_->send(call);
  if (!sent) return sent;
  call.connection = this;
  in_flight_.push_back(call);
  ++in_flight_count_;
  return sent;
}

void ClientConnection::on_reply() {
  fruitless_ = 0;
  owner_.on_change();
}

void ClientConnection::on_released(channel::ClientCall& call) {
  --in_flight_count_;
  owner_.on_released(static_cast<PendingCall&>(call));
}

void ClientConnection::abandon(PendingCall& call) {
  channel_->abandon(call);
  if (abandoned_timer_.running()) return;
  abandoned_checks_ = 0;
  abandoned_timer_.start(kAbandonedCheck);
}

/// Only a reply or a new connection brings back an abandoned call's credit. The old connection
/// stays until its other calls are done, so they do not pay for that.
void ClientConnection::check_abandoned() {
  if (retiring_ || channel_->abandoned() == 0) return;
  const bool starved = channel_->abandoned() >= channel_->window() && owner_.has_waiting_calls();
  if (!starved && ++abandoned_checks_ < kMostAbandonedChecks) {
    return abandoned_timer_.start(kAbandonedCheck);
  }
  retiring_ = true;
  owner_.on_retiring();
}

}  // namespace rdmarpc::detail
