#include "rpc/client/client_threads.h"

namespace rdmarpc::detail {
namespace {

/// Gives each thread a function for one handler, which never runs on two at once.
template <typename... Args>
auto shared_by_threads(UniqueFunction<void(Args...)> handler) {
  using Handler = UniqueFunction<void(Args...)>;
  const auto shared = std::make_shared<std::pair<Handler, std::mutex>>();
  shared->first = std::move(handler);
  return [shared]() -> Handler {
    if (!shared->first) return {};
    return [shared](Args... args) {
      // NOLINTNEXTLINE(*-copy-initialization): the handler may replace itself, which destroys this.
      const auto kept = shared;
      const std::scoped_lock lock(kept->second);
      kept->first(args...);
    };
  };
}

}  // namespace

ClientThreads::ClientThreads(const Destination& destination, const ClientOptions& options)
    : is_single_(options.threads == 1) {
  std::vector runtimes{Runtime::choose(options.loop, options.poll_time)};
  while (runtimes.size() < options.threads)
    runtimes.push_back(runtimes.front()->make_sibling(options.poll_time));

  std::vector<Destination::ServeReverse> serve_reverse(options.threads);
  const auto first = std::make_shared<std::weak_ptr<ClientCore>>();
  if (options.reverse_credits > 0) {
    ReverseService service = make_reverse_service(
        runtimes, options, *destination.settings.scheme, [first](std::string_view message) {
          if (const std::shared_ptr<ClientCore> core = first->lock()) core->warn_later(message);
        });
    handlers_ = std::move(service.server);
    serve_reverse = std::move(service.by_thread);
  }
  // One count for all, since a server tells the calls of one address apart by their XIDs.
  const auto xids = std::make_shared<std::atomic<std::uint32_t>>(0);
  for (std::uint32_t index = 0; index < options.threads; ++index) {
    ClientOptions part = options;
    part.connections = (options.connections + index) / options.threads;
    Destination own = destination;
    own.serve_reverse = std::move(serve_reverse[index]);
    cores_.push_back(std::make_shared<ClientCore>(runtimes[index], std::move(own), part, xids));
  }
  *first = cores_.front();
  first_ = cores_.front().get();
}

ClientCore& ClientThreads::choose() {
  for (const auto& core : cores_) {
    if (core->runtime().loop().is_current()) return *core;
  }
  return *cores_[next_.fetch_add(1, std::memory_order_relaxed) % cores_.size()];
}

bool ClientThreads::in_callback() const {
  // A server's other loops may be waiting for this one in the same way.
  if (is_callers_) return transport::Loop::thread_is_in_turn();
  return std::ranges::any_of(cores_,
                             [](const auto& core) { return core->runtime().in_callback(); });
}

template <typename Function>
void ClientThreads::on_each(Function function) {
  if (first_->is_inherited()) return;
  // Two loops that waited for each other would never go on.
  const bool needs_other_loop = is_callers_ ? !first_->runtime().loop().is_current() : !is_single_;
  if (needs_other_loop && in_callback()) {
    throw std::logic_error("with several threads, this function of a client is not for callbacks");
  }
  for (const auto& core : cores_) core->runtime().run([&] { function(*core); });
}

Result<> ClientThreads::open(bool waits) {
  std::vector<std::future<Result<>>> opened;
  on_each([&](ClientCore& core) { opened.push_back(core.open()); });
  for (std::size_t i = 0; waits && i < cores_.size(); ++i) {
    if (Result<> outcome = cores_[i]->runtime().await(std::move(opened[i])); !outcome)
      return outcome;
  }
  return {};
}

void ClientThreads::close() {
  if (first_->is_inherited()) return transport::leave_to_parent(cores_);
  if (is_callers_) return;
  const bool waits = !in_callback();
  for (const auto& core : cores_) {
    transport::Job close = [core] {
      core->close(transport::make_error(ErrorKind::kCancelled, {"the client was closed"}));
    };
    waits ? core->runtime().run_between_callbacks(std::move(close))
          : core->runtime().loop().post(std::move(close));
  }
  if (handlers_) handlers_->stop();
}

void ClientThreads::on_warning(Client::WarningHandler handler) {
  const auto make = shared_by_threads(std::move(handler));
  on_each([&](ClientCore& core) { core.on_warning(make()); });
}

void ClientThreads::on_connection_lost(UniqueFunction<void()> handler) {
  const auto make = shared_by_threads(std::move(handler));
  on_each([&](ClientCore& core) { core.on_connection_lost(make()); });
}

Server& ClientThreads::handlers() {
  if (!handlers_) throw std::logic_error("a client needs reverse_credits to have handlers");
  return *handlers_;
}

std::optional<ConnectionInfo> ClientThreads::info() {
  if (is_callers_) return first_->reverse_info();
  std::optional<ConnectionInfo> info;
  on_each([&](const ClientCore& core) {
    if (!info) info = core.info();
  });
  return info;
}

ClientStatistics ClientThreads::statistics() {
  using Counts = ClientStatistics;
  Counts totals;
  on_each([&](const ClientCore& core) {
    const Counts part = core.statistics();
    for (const auto count :
         {&Counts::calls, &Counts::failures, &Counts::resends, &Counts::connections_made,
          &Counts::credit_waits, &Counts::calls_in_flight, &Counts::calls_waiting}) {
      totals.*count += part.*count;
    }
    totals.credits += part.credits;
    totals.pinned_bytes = part.pinned_bytes;  // The threads have one count.
    transport::add_counters(totals.transport, part.transport);
  });
  return totals;
}

std::vector<AddressStatus> ClientThreads::addresses() {
  std::vector<AddressStatus> all;
  on_each([&](const ClientCore& core) {
    all.resize(core.paths().size());
    for (const Path& path : core.paths()) {
      AddressStatus& status = all[path.index];
      status = {path.address->name, status.is_down || path.is_down, status.calls + path.calls};
    }
  });
  return all;
}

}  // namespace rdmarpc::detail
