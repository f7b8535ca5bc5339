#include "rpc/server/server_loop.h"

#include <fmt/format.h>

namespace rdmarpc::detail {
namespace {

constexpr std::chrono::milliseconds kDrainCheck{5};
constexpr int kStarvationChecksPerTimeout = 60;
/// However small the budget, one connection can fill its window.
constexpr std::uint64_t kLeastInlineBytes = 2 * kMiB;

}  // namespace

class ServerLoop::Connection final : public channel::ServerChannel::Events {
 public:
  Connection(ServerLoop& server, Arrival& arrival)
      : server_(server),
        id_(arrival.id),
        counted_(std::move(arrival.counted)),
        began_(server.runtime_->loop().now()),
        info_{.scheme = std::string(proto::scheme_name(arrival.listener.scheme)),
              .peer = arrival.peer.to_string()},
        handshake_(server.runtime_->loop(), [this] {
          channel_->close({ErrorKind::kTimedOut, "the connection was not set up in time"});
        }) {}

  void start(std::unique_ptr<channel::ServerChannel> channel,
             std::list<Connection>::iterator place) {
    channel_ = std::move(channel);
    place_ = place;
    handshake_.start(server_.options_.handshake_timeout);
    channel_->start();
  }

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] channel::ServerChannel& channel() const { return *channel_; }
  [[nodiscard]] ConnectionStatus status() const {
    ConnectionStatus status{.id = id_,
                            .info = info_,
                            .established = !handshake_.running(),
                            .age = server_.runtime_->loop().now() - began_};
    channel_->describe(status);
    return status;
  }

 private:
  void on_connected(const ConnectionInfo& info) override {
    handshake_.stop();
    info_ = info;
    log(LogLevel::kDebug, "connected on " + info.scheme);
  }

  void on_call(channel::ServerCallHandle call) override {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(call->message);
    if (!prefix || prefix->type != proto::MessageType::kCall) {
      // No reply fits such a message, and silence would cost the peer a credit (RFC 8166, 4.5.4).
      channel_->close({ErrorKind::kProtocol, "the peer sent a message that is not an RPC call"});
      return channel::ServerChannel::finish(std::move(call));
    }
    if (proto::peek_procedure(call->message) != channel::kGrantRequest) ++server_.calls_;
    server_.dispatcher_.dispatch(std::move(call));
  }

  [[nodiscard]] bool needs_order(Bytes message) const override {
    return server_.dispatcher_.needs_order(message);
  }

  [[nodiscard]] bool makes_changes(Bytes message) const override {
    return server_.dispatcher_.makes_changes(message);
  }

  [[nodiscard]] std::uint64_t reply_bytes(Bytes message) const override {
    return server_.dispatcher_.reply_bytes(message);
  }

  void on_warning(std::string_view message) override { log(LogLevel::kWarning, message); }

  void on_closed(const Error& why) override {
    const bool had_calls = channel_->live_calls() > 0;
    const bool ordinary = why.kind == ErrorKind::kDisconnected && !had_calls;
    transport::had_memory([&] {
      log(ordinary ? LogLevel::kDebug : LogLevel::kWarning, "disconnected: " + why.message);
    });
    ServerLoop& server = server_;
    server.connections_.erase(place_);  // This destroys `this`.
    if (had_calls) server.dispatcher_.drop_orphans();
  }

  void log(LogLevel level, std::string_view message) const {
    server_.log_(level, fmt::format("{}: {}", info_.peer, message));
  }

  ServerLoop& server_;
  std::uint64_t id_;
  ConnectionCount::Ticket counted_;
  transport::TimePoint began_;
  ConnectionInfo info_;
  std::list<Connection>::iterator place_;
  std::unique_ptr<channel::ServerChannel> channel_;
  transport::Timer handshake_;
};

ServerLoop::ServerLoop(std::shared_ptr<Runtime> runtime, const ServerOptions& options, Log log)
    : runtime_(std::move(runtime)),
      log_(std::move(log)),
      dispatcher_(*runtime_,
                  [log = log_](const std::string& message) { log(LogLevel::kError, message); }),
      resources_{
          .context = runtime_->context(),
          .calls = std::make_shared<channel::Recycler<channel::ServerCall>>(runtime_->context()),
          .budget = std::make_shared<channel::MemoryBudget>(runtime_->loop())},
      drain_timer_(runtime_->loop(), [this] { check_drained(); }) {
  update(options);
}

ServerLoop::~ServerLoop() = default;

transport::Provider* ServerLoop::provider(proto::Scheme scheme) {
  std::unique_ptr<transport::Provider>& provider = providers_[scheme];
  if (!provider) provider = runtime_->make_provider(scheme);
  return provider.get();
}

void ServerLoop::update(const ServerOptions& options) {
  options_ = options;
  const std::uint64_t eighth = options.memory_bytes / options.threads / 8;
  resources_.budget->set_limit(5 * eighth);
  resources_.budget->on_starvation(options.peer_timeout / kStarvationChecksPerTimeout, [this] {
    for (const Connection& each : connections_) each.channel().on_starvation();
  });
  // Connections within their shares can add as much again.
  resources_.inline_limit = std::max(eighth, kLeastInlineBytes);
  if (options.loop == nullptr) resources_.context.pool->limit_spares(2 * eighth);
  resources_.credits = options.credits;
  resources_.measures_time = options.measures_time;
  dispatcher_.set_limits(options.workers, {eighth, options.reply_cache_time},
                         options.measures_time);
}

void ServerLoop::accept(Arrival arrival) {
  if (closed_) return;
  Connection& connection = connections_.emplace_front(*this, arrival);
  if (transport::had_memory(
          [&] { connection.start(open_channel(arrival, connection), connections_.begin()); }))
    return;
  connections_.pop_front();
  log_(LogLevel::kError, arrival.peer.to_string() + ": refused: out of memory");
}

std::unique_ptr<channel::ServerChannel> ServerLoop::open_channel(Arrival& arrival,
                                                                 Connection& connection) {
  channel::Settings settings =
      channel::server_settings(arrival.listener, options_.credits, options_.max_call_bytes,
                               options_.inline_bytes, options_.read_depth);
  settings.queue_pair.peer_timeout = options_.peer_timeout;
  if (auto* const incoming = std::get_if<transport::Incoming>(&arrival.link)) {
    return channel::accept_rdma(resources_,
                                incoming->accept(*provider(settings.scheme), settings.queue_pair),
                                settings, connection);
  }
  return channel::accept_tcp(resources_, std::get<transport::Socket>(std::move(arrival.link)),
                             settings, connection);
}

bool ServerLoop::drop(std::uint64_t id) {
  const auto found = std::ranges::find(connections_, id, &Connection::id);
  if (found == connections_.end()) return false;
  found->channel().close({ErrorKind::kCancelled, "it was dropped on request"});
  return true;
}

std::future<void> ServerLoop::drain(transport::TimePoint deadline) {
  resources_.draining = true;
  drain_deadline_ = deadline;
  drain_timer_.start({});
  return drain_waiters_.emplace_back().get_future();
}

void ServerLoop::check_drained() {
  const bool busy = std::ranges::any_of(
      connections_, [](const Connection& each) { return each.channel().is_busy(); });
  if (busy && runtime_->loop().now() < drain_deadline_) return drain_timer_.start(kDrainCheck);
  for (std::promise<void>& waiter : std::exchange(drain_waiters_, {})) waiter.set_value();
}

void ServerLoop::close() {
  closed_ = true;
  resources_.calls->close();
  connections_.clear();
  resources_.orphans.clear();
  providers_.clear();
  dispatcher_.cancel();
  resources_.budget->stop_waking();
  drain_timer_.stop();
  check_drained();
}

void ServerLoop::add_to(ServerStatistics& totals) const {
  totals.calls += calls_;
  totals.connections += connections_.size();
  totals.orphaned_calls += resources_.orphans.size();
  for (const Connection& each : connections_)
    totals.calls_in_progress += each.channel().live_calls();
  totals.memory_bytes += resources_.budget->used();
  totals.inline_bytes += resources_.budget->inline_bytes;
  totals.reply_cache_bytes += dispatcher_.cache().bytes();
  totals.reply_cache_hits += dispatcher_.cache().hits();
  for (std::size_t i = 0; i < totals.waited.size(); ++i)
    totals.waited.at(i) += resources_.waited.at(i);
  for (const auto count :
       {&ChunkCounts::read, &ChunkCounts::write, &ChunkCounts::reply, &ChunkCounts::errors}) {
    totals.chunks.*count += resources_.chunks.*count;
  }
  using Counters = TransportCounters;
  for (const auto count :
       {&Counters::sends, &Counters::writes, &Counters::reads, &Counters::posts,
        &Counters::registrations, &Counters::placed_bytes, &Counters::copied_bytes}) {
    totals.transport.*count += resources_.context.counters.*count;
  }
}

void ServerLoop::add_to(std::vector<OrphanStatus>& all) const {
  for (const channel::ServerCall& call : resources_.orphans)
    all.push_back({call.peer.to_string(), channel::status_of(call)});
}

void ServerLoop::add_to(std::vector<ConnectionStatus>& all) const {
  for (const Connection& each : connections_) all.push_back(each.status());
}

}  // namespace rdmarpc::detail
