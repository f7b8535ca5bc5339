#include "rpc/client/client_threads.h"

namespace rdmarpc::detail {

ClientThreads::ClientThreads(const Destination& destination, const ClientOptions& options)
    : is_single_(options.threads == 1) {
  const std::shared_ptr<Runtime> home = Runtime::choose(options.loop, options.poll_time);
  // One count for all, since a server tells the calls of one address apart by their XIDs.
  const auto xids = std::make_shared<std::atomic<std::uint32_t>>(0);
  for (std::uint32_t index = 0; index < options.threads; ++index) {
    ClientOptions part = options;
    part.connections = (options.connections + index) / options.threads;
    cores_.push_back(std::make_shared<ClientCore>(
        index == 0 ? home : home->make_sibling(options.poll_time), destination, part, xids));
  }
  first_ = cores_.front().get();
}

ClientCore& ClientThreads::choose() {
  for (const auto& core : cores_) {
    if (core->runtime().loop().is_current()) return *core;
  }
  return *cores_[next_.fetch_add(1, std::memory_order_relaxed) % cores_.size()];
}

bool ClientThreads::in_callback() const {
  return std::ranges::any_of(cores_,
                             [](const auto& core) { return core->runtime().in_callback(); });
}

template <typename Function>
void ClientThreads::on_each(Function function) {
  if (first_->is_inherited()) return;
  // Two loops that waited for each other would never go on.
  if (!is_single_ && in_callback()) {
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
  const bool waits = !in_callback();
  for (const auto& core : cores_) {
    transport::Job close = [core] { core->close(); };
    waits ? core->runtime().run_between_callbacks(std::move(close))
          : core->runtime().loop().post(std::move(close));
  }
}

void ClientThreads::on_warning(Client::WarningHandler handler) {
  struct Shared {
    Client::WarningHandler handler;
    std::mutex mutex{};
  };
  const auto shared = std::make_shared<Shared>();
  shared->handler = std::move(handler);
  on_each([&](ClientCore& core) {
    if (!shared->handler) return core.on_warning({});
    core.on_warning([shared](std::string_view message) {
      const std::scoped_lock lock(shared->mutex);
      shared->handler(message);
    });
  });
}

std::optional<ConnectionInfo> ClientThreads::info() {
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
