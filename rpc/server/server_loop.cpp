#include "rpc/server/server_loop.h"

#include <fmt/format.h>

namespace rdmarpc::detail {
namespace {

constexpr std::chrono::milliseconds kDrainCheck{5};
constexpr int kStarvationChecksPerTimeout = 60;
/// However small the budget, one connection can fill its window.
constexpr std::uint64_t kLeastInlineBytes = 2 * kMiB;

}  // namespace

ServerLoop::ServerLoop(std::uint32_t index, std::shared_ptr<Runtime> runtime,
                       const LoopShares& shares, const ServerOptions& options, Log log)
    : index_(index),
      sharers_(shares.loops),
      runtime_(std::move(runtime)),
      log_(std::move(log)),
      dispatcher_(*runtime_, shares,
                  [log = log_](const std::string& message) { log(LogLevel::kError, message); }),
      resources_{
          .context = runtime_->context(),
          .calls = std::make_shared<channel::Recycler<channel::ServerCall>>(runtime_->context()),
          .budget = std::make_shared<channel::MemoryBudget>(runtime_->loop(), shares.memory)},
      drain_timer_(runtime_->loop(), [this] { check_drained(); }) {
  update(options);
}

ServerLoop::~ServerLoop() = default;

transport::Provider* ServerLoop::provider(const transport::Scheme& scheme) {
  std::unique_ptr<transport::Provider>& provider = providers_[&scheme];
  if (!provider && scheme.is_rdma()) {
    provider = runtime_->make_provider(scheme);
    provider->on_warning([this](std::string_view message) { log_(LogLevel::kWarning, message); });
  }
  return provider.get();
}

void ServerLoop::update(const ServerOptions& options) {
  // On an application's loop, another server may have set the limit.
  if (options.max_pinned_bytes != options_.max_pinned_bytes) {
    resources_.context.pinned->set_limit(options.max_pinned_bytes);
  }
  if (options.huge_pages) resources_.context.pool->use_huge_pages();
  options_ = options;
  const std::uint64_t eighth = options.memory_bytes / options.threads / 8;
  const std::uint64_t shared_eighth = eighth * sharers_;
  resources_.budget->set_limit(5 * shared_eighth);
  resources_.budget->on_starvation(options.peer_timeout / kStarvationChecksPerTimeout, [this] {
    for (const AcceptedConnection& each : connections_) each.channel().peer_watch().on_starvation();
  });
  // Connections within their shares can add as much again.
  resources_.budget->inline_memory.limit = std::max(eighth, kLeastInlineBytes);
  if (options.loop == nullptr) {
    // The loops' pools have one limit.
    resources_.context.pool->limit_spares(
        options.threads *
        std::min<std::uint64_t>(2 * eighth, transport::SlabStore::kUsualSpareBytes));
  }
  resources_.grant_limits.usual = options.credits;
  resources_.statistics.measures_time = options.measures_time;
  dispatcher_.set_limits(options.workers, {shared_eighth, options.reply_cache_time},
                         options.measures_time);
}

void ServerLoop::accept(Arrival arrival) {
  if (closed_) return;
  AcceptedConnection& connection =
      connections_.emplace_front(*runtime_, dispatcher_, log_, arrival);
  const bool started = transport::had_memory([&] {
    connection.start(open_channel(arrival, connection), options_.handshake_timeout,
                     [this, place = connections_.begin()] { remove(place); });
  });
  if (started) return;
  connections_.pop_front();
  log_(LogLevel::kError, arrival.peer.to_string() + ": refused: out of memory");
}

void ServerLoop::remove(std::list<AcceptedConnection>::iterator connection) {
  if (connection->was_refused()) ++refused_;
  const std::shared_ptr<ConnectionLink> link = connection->link();
  connections_.erase(connection);
  link->close();
  tell_of_orphans();
}

std::unique_ptr<channel::ServerChannel> ServerLoop::open_channel(Arrival& arrival,
                                                                 AcceptedConnection& connection) {
  channel::Settings settings =
      channel::server_settings(arrival.listener, options_.credits, options_.max_call_bytes,
                               options_.inline_bytes, options_.read_depth);
  settings.queue_pair.peer_timeout = options_.peer_timeout;
  settings.add_reverse_credits(options_.reverse_credits);
  if (auto* const wire = std::get_if<channel::ReverseWire*>(&arrival.link)) {
    return channel::accept_reverse(resources_, **wire, arrival.peer, settings, connection);
  }
  if (auto* const incoming = std::get_if<transport::Incoming>(&arrival.link)) {
    return channel::accept_rdma(resources_,
                                incoming->accept(*provider(*settings.scheme), settings.queue_pair),
                                settings, connection);
  }
  auto& socket = std::get<transport::Socket>(arrival.link);
  socket.route = settings.queue_pair.route;
  return channel::accept_tcp(resources_, std::move(socket), settings, connection);
}

void ServerLoop::tell_of_orphans() {
  while (!resources_.new_orphans.empty()) {
    channel::ServerCall& call = transport::pop_front(resources_.new_orphans);
    resources_.orphans.push_back(call);
    dispatcher_.tell_caller_is_gone(call);
  }
}

bool ServerLoop::drop(std::uint64_t id) {
  const auto found = std::ranges::find(connections_, id, &AcceptedConnection::id);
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
      connections_, [](const AcceptedConnection& each) { return each.channel().is_busy(); });
  if (busy && runtime_->loop().now() < drain_deadline_) return drain_timer_.start(kDrainCheck);
  for (std::promise<void>& waiter : std::exchange(drain_waiters_, {})) waiter.set_value();
}

void ServerLoop::close() {
  closed_ = true;
  resources_.calls->close();
  // All go before any handler hears of it, so that none can start a call on another meanwhile.
  std::list<AcceptedConnection> closing = std::move(connections_);
  for (AcceptedConnection& each : closing) each.drop_channel();
  for (const AcceptedConnection& each : closing) each.link()->close();
  tell_of_orphans();
  resources_.orphans.clear();
  providers_.clear();
  dispatcher_.cancel();
  resources_.budget->stop_waking();
  drain_timer_.stop();
  check_drained();
}

void ServerLoop::add_to(ServerStatistics& totals) const {
  totals.calls += dispatcher_.calls();
  totals.connections += connections_.size();
  totals.connections_refused += refused_;
  totals.orphaned_calls += resources_.orphans.size();
  for (const AcceptedConnection& each : connections_)
    totals.calls_in_progress += each.channel().live_calls();
  totals.memory_bytes += resources_.budget->used();
  totals.inline_bytes += resources_.budget->inline_memory.used;
  if (index_ % sharers_ == 0) totals.reply_cache_bytes += dispatcher_.cache().bytes();
  totals.reply_cache_hits += dispatcher_.cache().hits();
  for (std::size_t i = 0; i < totals.waited.size(); ++i)
    totals.waited.at(i) += resources_.statistics.waited.at(i);
  for (const auto count :
       {&ChunkCounts::read, &ChunkCounts::write, &ChunkCounts::reply, &ChunkCounts::errors}) {
    totals.chunks.*count += resources_.statistics.chunks.*count;
  }
  totals.pinned_bytes = resources_.context.pinned->bytes();  // The loops have one count.
  transport::add_counters(totals.transport, resources_.context.counters);
}

void ServerLoop::add_to(std::vector<OrphanStatus>& all) const {
  for (const channel::ServerCall& call : resources_.orphans)
    all.push_back({call.inbound.peer.to_string(), channel::status_of(call)});
}

void ServerLoop::add_to(std::vector<ConnectionStatus>& all) const {
  for (const AcceptedConnection& each : connections_) {
    all.push_back(each.status());
    all.back().loop = index_;
  }
}

}  // namespace rdmarpc::detail
