#include "rpc/server/accepted_connection.h"

#include <fmt/format.h>

namespace rdmarpc::detail {
namespace {

bool is_rpc_call(Bytes message) {
  const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(message);
  return prefix && prefix->type == proto::MessageType::kCall;
}

}  // namespace

AcceptedConnection::AcceptedConnection(Runtime& runtime, Dispatcher& dispatcher, const Log& log,
                                       Arrival& arrival)
    : runtime_(runtime),
      dispatcher_(dispatcher),
      log_(log),
      link_(std::make_shared<ConnectionLink>(arrival.id)),
      counted_(std::move(arrival.counted)),
      began_(runtime.loop().now()),
      info_{.scheme = std::string(arrival.listener.scheme->name), .peer = arrival.peer.to_string()},
      handshake_(runtime.loop(), [this] {
        channel_->close({ErrorKind::kTimedOut, "the connection was not set up in time"});
      }) {}

void AcceptedConnection::start(std::unique_ptr<channel::ServerChannel> channel,
                               transport::Duration handshake_timeout, transport::Job destroy) {
  channel_ = std::move(channel);
  destroy_ = std::move(destroy);
  handshake_.start(handshake_timeout);
  channel_->start();
}

ConnectionStatus AcceptedConnection::status() const {
  ConnectionStatus status{.id = id(),
                          .info = info_,
                          .established = !handshake_.running(),
                          .age = runtime_.loop().now() - began_};
  channel_->describe(status);
  return status;
}

void AcceptedConnection::on_connected(const ConnectionInfo& info) {
  handshake_.stop();
  info_ = info;
  channel::ReverseWire* const wire = channel_->reverse_wire();
  link_->open({&runtime_, wire != nullptr && wire->limits().credits > 0 ? wire : nullptr, info});
  log(LogLevel::kDebug, "connected on " + info.scheme);
}

void AcceptedConnection::on_message(channel::ServerCallHandle call) {
  if (call->handling.link != link_) call->handling.link = link_;
  const channel::CallNeeds needs = dispatcher_.read_header(*call);
  if (call->handling.bad_header && !is_rpc_call(call->inbound.message)) {
    // No reply fits such a message, and silence would cost the peer a credit (RFC 8166, 4.5.4).
    return channel_->close(
        {ErrorKind::kProtocol, "the peer sent a message that is not an RPC call"});
  }
  if (call->inbound.after_hang_up && dispatcher_.is_unsafe_to_repeat(*call)) {
    // The client may since have sent it again, and then made newer changes.
    return channel_->close(transport::peer_closed());
  }
  channel_->schedule(std::move(call), needs);
}

/// On tcp:// such a reply gets through, so the program would fail only when it moved to RDMA.
void AcceptedConnection::on_large_results(const channel::ServerCall& call, std::size_t bytes) {
  if (warned_of_results_) return;
  const Procedure& called = call.handling.header.procedure;
  warned_of_results_ = transport::had_memory([&] {
    on_warning(fmt::format(
        "procedure {} of program {}, version {}, gave {} bytes of results, and its MAX_REPLY is "
        "{}; on RDMA such a call fails",
        called.number, called.program, called.version, bytes,
        call.handling.max_results.value_or(0)));
  });
}

void AcceptedConnection::on_closed(const Error& why) {
  const bool had_calls = channel_->live_calls() > 0;
  const bool is_ordinary =
      why.kind == ErrorKind::kDisconnected && !had_calls && !transport::is_device_fault(why);
  was_refused_ = handshake_.running() && why.kind == ErrorKind::kNoResources;
  transport::had_memory([&] {
    log(is_ordinary ? LogLevel::kDebug : LogLevel::kWarning,
        (was_refused_ ? "refused: " : "disconnected: ") + why.message);
  });
  Dispatcher& dispatcher = dispatcher_;
  std::exchange(destroy_, {})();  // No member may be used after this.
  if (had_calls) dispatcher.drop_orphans();
}

void AcceptedConnection::log(LogLevel level, std::string_view message) const {
  log_(level, fmt::format("{}: {}", info_.peer, message));
}

}  // namespace rdmarpc::detail
