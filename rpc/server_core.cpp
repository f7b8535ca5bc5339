#include "rpc/server_core.h"

#include <fmt/format.h>

namespace rdmarpc::detail {
namespace {

using namespace std::chrono_literals;

constexpr transport::Duration kDrainCheck = 5ms;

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

  void on_closed(const Error& why) override {
    const bool ordinary = why.kind == ErrorKind::kDisconnected && live_calls() == 0;
    log(ordinary ? LogLevel::kDebug : LogLevel::kWarning, "disconnected: " + why.message);
    ServerCore& server = server_;
    server.connections_.erase(place_);  // This destroys `this`.
    server.dispatcher_.drop_orphans();
  }

  void log(LogLevel level, std::string_view message) const {
    server_.log(level, fmt::format("{}: {}", channel_->peer().to_string(), message));
  }

  ServerCore& server_;
  std::list<Connection>::iterator place_;
  std::unique_ptr<channel::ServerChannel> channel_;
  transport::Timer handshake_;
};

ServerCore::ServerCore(std::shared_ptr<Runtime> runtime, ServerOptions options)
    : runtime_(std::move(runtime)),
      options_(std::move(options)),
      dispatcher_(
          options_.workers,
          [loop = runtime_->context().loop, log = options_.log](std::string message) {
            if (log)
              loop->post([log, message = std::move(message)] { log(LogLevel::kError, message); });
          }),
      resources_{
          .context = runtime_->context(),
          .calls = std::make_shared<channel::Recycler<channel::ServerCall>>(runtime_->context()),
          .budget =
              std::make_shared<channel::MemoryBudget>(runtime_->loop(), options_.memory_bytes)},
      drain_timer_(runtime_->loop(), [this] { check_drained(); }) {}

ServerCore::~ServerCore() = default;

template <typename Accepted, typename Accept>
transport::AcceptHandler<Accepted> ServerCore::acceptor(const channel::Settings& settings,
                                                        Accept accept) {
  return [this, settings, accept](Result<Accepted> accepted) {
    if (!accepted) {
      return log(LogLevel::kError, "cannot accept connections: " + accepted.error().message);
    }
    Connection& connection = connections_.emplace_front(*this);
    connection.start(accept(resources_, *std::move(accepted), settings, connection),
                     connections_.begin());
  };
}

Result<std::string> ServerCore::listen(const proto::Url& url,
                                       const transport::SocketAddress& address) {
  const channel::Settings settings =
      channel::server_settings(url, options_.credits, options_.max_call_bytes);
  std::unique_ptr<transport::Provider>& provider = providers_[url.scheme];
  if (!provider) provider = runtime_->make_provider(url.scheme);
  Result<std::unique_ptr<transport::Listener>> listener =
      provider ? provider->listen(address, settings.queue_pair,
                                  acceptor<std::unique_ptr<transport::QueuePair>>(
                                      settings, channel::accept_rdma))
               : transport::listen_tcp(runtime_->loop(), address,
                                       acceptor<transport::Socket>(settings, channel::accept_tcp));
  const std::string_view scheme = proto::scheme_name(url.scheme);
  if (!listener) {
    return Error{listener.error().kind, fmt::format("cannot listen on {}://{}: {}", scheme,
                                                    address.to_string(), listener.error().message)};
  }
  listeners_.push_back(*std::move(listener));
  return fmt::format("{}://{}", scheme, listeners_.back()->address().to_string());
}

std::future<void> ServerCore::drain(transport::Duration grace) {
  listeners_.clear();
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
  listeners_.clear();
  connections_.clear();
  providers_.clear();
  dispatcher_.cancel();
  resources_.budget->stop_waking();
  drain_timer_.stop();
  check_drained();
}

ServerStatistics ServerCore::statistics() const {
  ServerStatistics statistics{.calls = calls_,
                              .connections = connections_.size(),
                              .memory_bytes = resources_.budget->used(),
                              .transport = runtime_->context().counters};
  for (const Connection& each : connections_) statistics.calls_in_progress += each.live_calls();
  return statistics;
}

void ServerCore::log(LogLevel level, std::string_view message) const {
  if (options_.log) options_.log(level, message);
}

}  // namespace rdmarpc::detail
