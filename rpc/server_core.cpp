#include "rpc/server_core.h"

#include <fmt/format.h>

namespace rdmarpc::detail {
namespace {

using namespace std::chrono_literals;

constexpr transport::Duration kDrainCheck = 5ms;
/// However small the budget, one connection can fill its window.
constexpr std::uint64_t kLeastInlineBytes = 2 * kMiB;

}  // namespace

class ServerCore::Connection final : public channel::ServerChannel::Events {
 public:
  explicit Connection(ServerCore& server)
      : server_(server), handshake_(server.runtime_->loop(), [this] {
          channel_->close({ErrorKind::kTimedOut, "the connection was not set up in time"});
        }) {}

  void start(std::unique_ptr<channel::ServerChannel> channel,
             std::list<Connection>::iterator place) {
    channel_ = std::move(channel);
    place_ = place;
    handshake_.start(server_.options_.handshake_timeout);
    channel_->start();
  }

  [[nodiscard]] std::uint32_t live_calls() const { return channel_->live_calls(); }

 private:
  void on_connected(const ConnectionInfo& info) override {
    handshake_.stop();
    log(LogLevel::kDebug, "connected on " + info.scheme);
  }

  void on_call(channel::ServerCallHandle call) override {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(call->message);
    if (!prefix || prefix->type != proto::MessageType::kCall) {
      // No reply fits such a message, and silence would cost the peer a credit (RFC 8166, 4.5.4).
      channel_->close({ErrorKind::kProtocol, "the peer sent a message that is not an RPC call"});
      return channel::ServerChannel::finish(std::move(call));
    }
    ++server_.calls_;
    server_.dispatcher_.dispatch(std::move(call));
  }

  [[nodiscard]] bool needs_order(Bytes message) const override {
    return server_.dispatcher_.needs_order(message);
  }

  [[nodiscard]] std::uint64_t reply_bytes(Bytes message) const override {
    return server_.dispatcher_.reply_bytes(message);
  }

  void on_closed(const Error& why) override {
    const bool ordinary = why.kind == ErrorKind::kDisconnected && live_calls() == 0;
    log(ordinary ? LogLevel::kDebug : LogLevel::kWarning, "disconnected: " + why.message);
    ServerCore& server = server_;
    const bool had_calls = live_calls() > 0;
    const transport::SocketAddress::Host host = channel_->peer().host();
    if (--server.connections_by_host_[host] == 0) server.connections_by_host_.erase(host);
    server.connections_.erase(place_);  // This destroys `this`.
    if (had_calls) server.dispatcher_.drop_orphans();
  }

  void log(LogLevel level, std::string_view message) const {
    server_.log_->write(level, fmt::format("{}: {}", channel_->peer().to_string(), message));
  }

  ServerCore& server_;
  std::list<Connection>::iterator place_;
  std::unique_ptr<channel::ServerChannel> channel_;
  transport::Timer handshake_;
};

ServerCore::ServerCore(std::shared_ptr<Runtime> runtime, ServerOptions options)
    : runtime_(std::move(runtime)),
      options_(std::move(options)),
      log_(std::make_shared<LimitedLog>(runtime_->loop(), options_.log)),
      dispatcher_(*runtime_, options_.workers,
                  {options_.memory_bytes / 8, options_.reply_cache_time},
                  [log = logger()](const std::string& message) { log(LogLevel::kError, message); }),
      resources_{
          .context = runtime_->context(),
          .calls = std::make_shared<channel::Recycler<channel::ServerCall>>(runtime_->context()),
          .budget = std::make_shared<channel::MemoryBudget>(runtime_->loop(),
                                                            options_.memory_bytes / 8 * 5),
          // Connections within their shares can add as much again.
          .inline_limit = std::max(options_.memory_bytes / 8, kLeastInlineBytes)},
      listeners_(*runtime_, *log_,
                 [this](const auto& peer, auto make) { accept(peer, std::move(make)); }),
      drain_timer_(runtime_->loop(), [this] { check_drained(); }) {}

ServerCore::~ServerCore() = default;

std::function<void(LogLevel, std::string_view)> ServerCore::logger() const {
  return [loop = runtime_->context().loop, log = log_](LogLevel level, std::string_view message) {
    loop->post([log, level, message = std::string(message)] { log->write(level, message); });
  };
}

Result<std::string> ServerCore::listen(const proto::Url& url,
                                       const transport::SocketAddress& address,
                                       IfNoDevice missing) {
  channel::Settings settings =
      channel::server_settings(url, options_.credits, options_.max_call_bytes);
  settings.queue_pair.peer_timeout = options_.peer_timeout;
  return listeners_.add(address, settings, url.port != 0 ? missing : IfNoDevice::kFail);
}

void ServerCore::accept(const transport::SocketAddress& peer, Listeners::Accept make_channel) {
  const auto known = connections_by_host_.find(peer.host());
  const bool full = connections_.size() >= options_.max_connections;
  if (full || (known != connections_by_host_.end() &&
               known->second >= options_.max_connections_per_address)) {
    ++refused_;
    return log_->write(
        LogLevel::kWarning,
        fmt::format("{}: refused: {} has its limit of {} connections", peer.to_string(),
                    full ? "the server" : "that address",
                    full ? options_.max_connections : options_.max_connections_per_address));
  }
  ++connections_by_host_[peer.host()];
  Connection& connection = connections_.emplace_front(*this);
  connection.start(make_channel(resources_, connection), connections_.begin());
}

std::future<void> ServerCore::drain(transport::Duration grace) {
  listeners_.stop();
  drain_deadline_ = runtime_->loop().after(grace);
  drain_timer_.start({});
  return drain_waiters_.emplace_back().get_future();
}

void ServerCore::check_drained() {
  if (statistics().calls_in_progress > 0 && runtime_->loop().now() < drain_deadline_) {
    return drain_timer_.start(kDrainCheck);
  }
  for (std::promise<void>& waiter : std::exchange(drain_waiters_, {})) waiter.set_value();
}

void ServerCore::close() {
  listeners_.stop();
  connections_.clear();
  connections_by_host_.clear();
  listeners_.drop_providers();
  dispatcher_.cancel();
  resources_.budget->stop_waking();
  log_->close();
  drain_timer_.stop();
  check_drained();
}

ServerStatistics ServerCore::statistics() const {
  ServerStatistics statistics{.calls = calls_,
                              .connections = connections_.size(),
                              .memory_bytes = resources_.budget->used(),
                              .inline_bytes = resources_.budget->inline_bytes,
                              .reply_cache_bytes = dispatcher_.cache().bytes(),
                              .reply_cache_hits = dispatcher_.cache().hits(),
                              .connections_refused = refused_,
                              .transport = runtime_->context().counters};
  for (const Connection& each : connections_) statistics.calls_in_progress += each.live_calls();
  return statistics;
}

}  // namespace rdmarpc::detail
