#include "tests/sim/network.h"

#include "tests/sim/adapter.h"

namespace rdmarpc::sim {

using namespace transport;

class SimListener final : public Listener {
 public:
  SimListener(Network& network, const SocketAddress& address)
      : network_(network), address_(address) {}
  SimListener(const SimListener&) = delete;
  SimListener& operator=(const SimListener&) = delete;
  ~SimListener() override { network_.ports_.erase(address_.to_string()); }
  [[nodiscard]] SocketAddress address() const override { return address_; }

 private:
  Network& network_;
  SocketAddress address_;
};

class SimProvider final : public Provider {
 public:
  explicit SimProvider(Network& network) : network_(network) {}

  std::unique_ptr<QueuePair> connect(const SocketAddress& address,
                                     const QueuePairOptions& options) override {
    return std::make_unique<Adapter>(network_, address, options, 0);
  }

  Result<std::unique_ptr<Listener>> listen(const SocketAddress& address,
                                           AcceptHandler<Incoming> on_accept) override {
    if (!network_.has_device_) return no_device("no RDMA device");
    if (!network_.ports_.emplace(address.to_string(), std::move(on_accept)).second) {
      return Error{ErrorKind::kUnreachable, "Address already in use"};
    }
    return std::unique_ptr<Listener>(std::make_unique<SimListener>(network_, address));
  }

 private:
  Network& network_;
};

Network::Network(Context& context, const Options& options)
    : options(options), context_(context), timer_(*context.loop, [this] { run_due(); }) {}

std::unique_ptr<Provider> Network::make_provider() { return std::make_unique<SimProvider>(*this); }

void Network::hold_read_responses(bool hold) {
  holding_responses_ = hold;
  for (Job& job : std::exchange(held_responses_, {})) at(context_.loop->now(), std::move(job));
}

void Network::hold_server_traffic(bool hold) {
  holding_servers_ = hold;
  for (Job& job : std::exchange(held_traffic_, {})) at(context_.loop->now(), std::move(job));
}

void Network::cut() {
  for (const auto& [id, adapter] : adapters_) {
    adapter->close({ErrorKind::kDisconnected, "the link was cut"});
  }
}

Adapter* Network::any_adapter() {
  if (adapters_.empty()) return nullptr;
  return std::next(adapters_.begin(), static_cast<long>(context_.random() % adapters_.size()))
      ->second;
}

std::string_view Network::cut_one(bool silently) {
  Adapter* const adapter = any_adapter();
  return adapter != nullptr ? adapter->cut(silently) : "nothing";
}

void Network::silence_clients() {
  for (const auto& [id, adapter] : adapters_) {
    if (!adapter->is_server()) adapter->cut(true);
  }
}

void Network::stall_one(Duration time) {
  if (Adapter* const adapter = any_adapter()) adapter->stall(time);
}

void Network::set_device(bool present) {
  has_device_ = present;
  if (present) return;
  for (const auto& [id, adapter] : adapters_) {
    if (adapter->is_server()) adapter->close({ErrorKind::kDisconnected, "the device was removed"});
  }
  for (auto& [address, on_accept] : ports_) on_accept(no_device("the device was removed"));
}

bool Network::server_has(std::uint16_t port) const {
  return std::ranges::any_of(adapters_, [&](const auto& each) {
    const auto* const peer = reinterpret_cast<const sockaddr_in*>(each.second->peer().get());
    return each.second->is_server() && ntohs(peer->sin_port) == port;
  });
}

bool Network::exposes(Bytes memory) const {
  return std::ranges::any_of(adapters_,
                             [&](const auto& each) { return each.second->exposes(memory); });
}

void Network::at(TimePoint when, Job event) {
  events_.emplace(when, std::move(event));
  timer_.start_at(events_.begin()->first);
}

void Network::run_due() {
  while (!events_.empty() && events_.begin()->first <= context_.loop->now()) {
    if (before_event) before_event();
    events_.extract(events_.begin()).mapped()();
  }
  if (!events_.empty()) timer_.start_at(events_.begin()->first);
}

}  // namespace rdmarpc::sim
