#include "transport/verbs/provider.h"

#include "transport/verbs/causes.h"
#include "transport/verbs/queue_pair.h"

namespace rdmarpc::verbs {
namespace {

using namespace transport;

constexpr int kBacklog = 1024;

class VerbsProvider final : public Provider {
 public:
  explicit VerbsProvider(Context& context) : context_(context), domains_(context) {}

  std::unique_ptr<QueuePair> connect(const SocketAddress& address,
                                     const QueuePairOptions& options) override {
    return make(address, options, std::nullopt);
  }
  Result<std::unique_ptr<Listener>> listen(const SocketAddress& address,
                                           AcceptHandler<Incoming> on_accept) override {
    return listen_on_route(address, {}, std::move(on_accept));
  }
  Result<std::unique_ptr<Listener>> listen_on_route(const SocketAddress& address,
                                                    const Route& route,
                                                    AcceptHandler<Incoming> on_accept) override;
  void on_warning(WarningHandler&& handler) override { domains_.on_warning(std::move(handler)); }

  std::unique_ptr<QueuePair> make(const SocketAddress& peer, const QueuePairOptions& options,
                                  std::optional<CmRequest> request) {
    return std::make_unique<VerbsQueuePair>(context_, domains_, options, peer, std::move(request));
  }

 private:
  Context& context_;
  Domains domains_;
};

class CmListener final : public Listener {
 public:
  CmListener(Loop& loop, AcceptHandler<Incoming> on_accept)
      : on_accept_(std::move(on_accept)), watch_(loop, [this](std::uint32_t) { on_event(); }) {}

  Result<> open(SocketAddress address, const Route& route) {
    Result<EventChannel> channel = open_event_channel();
    if (!channel) return channel.error();
    channel_ = *std::move(channel);
    for (PortTries tries;;) {
      if (Result<> made = make_id(route); !made) return made;
      if (rdma_bind_addr(id_.get(), address.get()) == 0 && rdma_listen(id_.get(), kBacklog) == 0) {
        break;
      }
      if (errno == ENODEV) return no_device_for_address();
      if (address.port() != 0 || !tries.may_try_again_after(errno)) {
        return Error{ErrorKind::kUnreachable, errno_text()};
      }
    }
    address_ = SocketAddress(rdma_get_local_addr(id_.get()));
    return watch_.start(channel_->fd, EPOLLIN);
  }

  [[nodiscard]] SocketAddress address() const override { return address_; }

 private:
  Result<> make_id(const Route& route) {
    Result<CmId> id = create_id(*channel_);
    if (!id) return id.error();
    id_ = *std::move(id);
    int one_family = 1;  // So that 0.0.0.0 and [::] can be two listeners.
    rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family,
                    sizeof one_family);
    if (set_option(*id_, RDMA_OPTION_ID_TOS, route.traffic_class)) return {};
    return failure(ErrorKind::kUnreachable, "set the traffic class");
  }

  void on_event() {
    std::optional<CmEvent> event = next_event(*channel_);
    if (!event) return;
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      const SocketAddress peer(rdma_get_peer_addr(event->new_id.get()));
      Result<CmRequest> taken = CmRequest::take_over(*std::move(event));
      if (!taken) return on_accept_(taken.error());
      on_accept_(Incoming{peer, [peer, request = *std::move(taken)](
                                    Provider& provider, const QueuePairOptions& options) mutable {
                            return dynamic_cast<VerbsProvider&>(provider).make(peer, options,
                                                                               std::move(request));
                          }});
    } else if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
      id_.reset();
      on_accept_(no_device("the RDMA device was removed"));
    } else if (event->type == RDMA_CM_EVENT_ADDR_CHANGE) {
      // The id would go on listening on the old adapter, and hold the port.
      id_.reset();
      on_accept_(no_device(address_moved().message));
    }
  }

  AcceptHandler<Incoming> on_accept_;
  SocketAddress address_;
  EventChannel channel_;
  CmId id_;
  Watch watch_;
};

Result<std::unique_ptr<Listener>> VerbsProvider::listen_on_route(
    const SocketAddress& address, const Route& route, AcceptHandler<Incoming> on_accept) {
  auto listener = std::make_unique<CmListener>(*context_.loop, std::move(on_accept));
  if (const Result<> opened = listener->open(address, route); !opened) return opened.error();
  return std::unique_ptr<Listener>(std::move(listener));
}

}  // namespace

std::unique_ptr<Provider> make_provider(Context& context) {
  return std::make_unique<VerbsProvider>(context);
}

}  // namespace rdmarpc::verbs
