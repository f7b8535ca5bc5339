#include "rpc/server/server_core.h"

#include <fmt/format.h>

#include <numeric>

namespace rdmarpc::detail {

ServerCore::Runtimes ServerCore::make_runtimes(const ServerOptions& options) {
  Runtimes runtimes{Runtime::choose(options.loop, options.poll_time)};
  while (runtimes.size() < options.threads)
    runtimes.push_back(runtimes.front()->make_sibling(options.poll_time));
  return runtimes;
}

ServerCore::ServerCore(const ServerOptions& options, const Runtimes& runtimes)
    : options_(options),
      home_(runtimes.front()),
      log_(std::make_shared<LimitedLog>(home_->loop(), options.log)),
      loops_(make_loops(runtimes)),
      listeners_(*loops_.front(), *log_,
                 [this](Arrival arrival) { on_arrival(std::move(arrival)); }) {}

std::vector<std::shared_ptr<ServerLoop>> ServerCore::make_loops(const Runtimes& runtimes) const {
  std::vector<std::shared_ptr<ServerLoop>> loops;
  loops.reserve(options_.threads);
  const LoopShares of_all(options_.threads);
  for (std::uint32_t index = 0; index < options_.threads; ++index) {
    loops.push_back(std::make_shared<ServerLoop>(
        index, runtimes[index], options_.spread == Spread::kByLoad ? of_all : LoopShares(1),
        options_, logger()));
  }
  return loops;
}

Log ServerCore::logger() const {
  return [loop = home().context().loop, log = log_](LogLevel level, std::string_view message) {
    if (loop->is_inherited()) return;
    transport::had_memory([&] {
      if (loop->is_current()) return log->write(level, message);
      loop->post([log, level, message = std::string(message)] { log->write(level, message); });
    });
  };
}

bool ServerCore::in_callback() const {
  return std::ranges::any_of(loops_,
                             [](const auto& loop) { return loop->runtime().in_callback(); });
}

void ServerCore::check_caller() const {
  if (is_inherited()) throw std::logic_error(inherited("server").message);
  // In a simulation, all loops are on one thread.
  if (&loops_.back()->runtime() != &home() && in_callback()) {
    throw std::logic_error("with several threads, this function of a server is not for its loops");
  }
}

Result<std::string> ServerCore::listen(const transport::Url& url,
                                       const transport::SocketAddress& address,
                                       IfNoDevice missing) {
  if (is_inherited()) return inherited("server");
  check_caller();
  return home().run(
      [&] { return listeners_.add(url, address, url.port != 0 ? missing : IfNoDevice::kFail); });
}

void ServerCore::on_arrival(Arrival arrival) {
  const ConnectionCount::Host host = arrival.peer.host();
  const ConnectionCount::Counts counts = count_->get(host);
  const bool full = ConnectionCount::sum(counts.all) >= options_.max_connections;
  if (full || ConnectionCount::sum(counts.of_host) >= options_.max_connections_per_address) {
    ++refused_;
    return log_->write(
        LogLevel::kWarning,
        fmt::format("{}: refused: {} has its limit of {} connections", arrival.peer.to_string(),
                    full ? "the server" : "that address",
                    full ? options_.max_connections : options_.max_connections_per_address));
  }
  arrival.id = ++accepted_;
  const std::size_t index = choose_loop(host, counts);
  arrival.counted = count_->add(host, index);
  const auto& loop = loops_[index];
  if (loop == loops_.front()) return loop->accept(std::move(arrival));
  loop->runtime().loop().post(
      [loop, arrival = std::move(arrival)]() mutable { loop->accept(std::move(arrival)); });
}

std::size_t ServerCore::choose_loop(const ConnectionCount::Host& host,
                                    const ConnectionCount::Counts& counts) {
  if (options_.spread == Spread::kByAddress) {
    return std::accumulate(host.begin(), host.end(), std::size_t{0}) % threads();
  }
  std::vector<std::uint64_t> calls;
  calls.reserve(threads());
  for (const auto& loop : loops_) calls.push_back(loop->dispatcher().calls());
  return balancer_.choose(counts, calls, home().loop().now());
}

void ServerCore::update(ServerOptions options) {
  options.threads = to_u32(threads());
  on_each_loop([&](ServerLoop& loop) { loop.update(options); });
  home().run([&] {
    options.spread = options_.spread;
    options_ = options;
  });
}

void ServerCore::stop(transport::Duration grace) {
  if (is_inherited()) return transport::leave_to_parent(shared_from_this());
  const bool waits = !in_callback();
  if (waits && grace.count() > 0) {
    home().run([&] { listeners_.stop(); });
    const transport::TimePoint deadline = home().loop().after(grace);
    std::vector<std::future<void>> drained;
    on_each_loop([&](ServerLoop& loop) { drained.push_back(loop.drain(deadline)); });
    for (std::size_t i = 0; i < threads(); ++i) loops_[i]->runtime().await(std::move(drained[i]));
  }
  for (const auto& loop : loops_) {
    transport::Job close = [self = shared_from_this(), &loop] {
      const bool is_home = loop == self->loops_.front();
      if (is_home) self->listeners_.stop();
      loop->close();
      if (is_home) self->log_->close();
    };
    waits ? loop->runtime().run_between_callbacks(std::move(close))
          : loop->runtime().loop().post(std::move(close));
  }
  // Two workers that both stop the server would wait for each other.
  const auto is_own_worker = [](const auto& loop) { return loop->dispatcher().is_own_thread(); };
  if (!waits || std::ranges::any_of(loops_, is_own_worker)) return;
  for (const auto& loop : loops_) {
    while (!loop->dispatcher().wait_idle(std::chrono::milliseconds(1))) {
      // A worker may be waiting for the loop, which may be this thread's to drive.
      if (home().loop().is_current()) home().loop().turn({});
    }
  }
}

ServerStatistics ServerCore::statistics() {
  ServerStatistics totals;
  on_each_loop([&](const ServerLoop& loop) {
    loop.add_to(totals);
    if (&loop != loops_.front().get()) return;
    totals.connections_accepted = accepted_;
    totals.connections_refused += refused_;
  });
  return totals;
}

std::vector<ListenerStatus> ServerCore::listeners() {
  check_caller();
  return home().run([&] { return listeners_.status(); });
}

}  // namespace rdmarpc::detail
