#include "transport/verbs/queue_pair.h"

#include <fmt/core.h>

#include "transport/verbs/sigpipe_guard.h"

namespace rdmarpc::verbs {
namespace {

constexpr int kResolveMs = 5000;
constexpr std::uint8_t kTransportRetries = 7;

/// rdma_cm reports InfiniBand's reject reasons as they are, and other failures as -errno.
Error connect_error(const CmEvent& event) {
  if (event.status == -ENODEV) return no_device_for_address();
  if (event.type == RDMA_CM_EVENT_REJECTED) {
    return {ErrorKind::kUnreachable, transport::errno_text(ECONNREFUSED)};
  }
  return {ErrorKind::kUnreachable,
          fmt::format("{} ({})", transport::errno_text(-event.status), rdma_event_str(event.type))};
}

Error resolve_error() {
  // For a loopback address, siw gives EINVAL.
  if (errno == ENODEV || errno == EINVAL) return no_device_for_address();
  return failure(ErrorKind::kUnreachable, "find a route");
}

}  // namespace

VerbsQueuePair::VerbsQueuePair(transport::Context& context, Domains& domains,
                               const transport::QueuePairOptions& options,
                               const transport::SocketAddress& peer,
                               std::optional<CmRequest> request)
    : QueuePair(context),
      domains_(domains),
      options_(options),
      peer_(peer),
      initiator_(!request),
      link_{.ird = options.ird, .ord = options.ord},
      watch_(*context.loop,
             [this](std::uint32_t) { close_if_out_of_memory([this] { take_event(); }); }) {
  if (!request) return;
  channel_ = std::move(request->channel);
  id_ = std::move(request->event.new_id);
  // The event has already mirrored the peer's two values into ours.
  link_.ird = std::min(link_.ird, request->event.responder_resources);
  link_.ord = std::min(link_.ord, request->event.initiator_depth);
  link_.peer_private_data = std::move(request->event.private_data);
}

void VerbsQueuePair::begin() {
  Result<> begun = join_channel();
  if (begun && !initiator_) {
    begun = connect_or_accept();
  } else if (begun && rdma_resolve_addr(id_.get(), nullptr, peer_.get(), kResolveMs) != 0) {
    begun = resolve_error();
  }
  if (!begun) close(begun.error());
}

Result<> VerbsQueuePair::join_channel() {
  if (initiator_) {
    Result<EventChannel> channel = open_event_channel();
    if (!channel) return channel.error();
    channel_ = *std::move(channel);
    Result<CmId> id = create_id(*channel_);
    if (!id) return id.error();
    id_ = *std::move(id);
  }
  return watch_.start(channel_->fd, EPOLLIN);
}

void VerbsQueuePair::take_event() {
  std::optional<CmEvent> event = next_event(*channel_);
  if (!event || closed()) return;
  if (const Result<> done = on_event(std::move(*event)); !done) close(done.error());
}

Result<> VerbsQueuePair::on_event(CmEvent event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      if (rdma_resolve_route(id_.get(), kResolveMs) == 0) return {};
      return resolve_error();
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return connect_or_accept();
    case RDMA_CM_EVENT_ESTABLISHED:
      if (initiator_) return on_accepted_by_peer(std::move(event));
      establish();
      return {};
    case RDMA_CM_EVENT_DISCONNECTED:
      if (established_) queues_->poll();  // The peer's last replies may be waiting.
      return transport::peer_closed();
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return Error{ErrorKind::kDisconnected, "the RDMA device was removed"};
    case RDMA_CM_EVENT_ADDR_CHANGE:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
      return {};
    default:
      return connect_error(event);
  }
}

Result<> VerbsQueuePair::connect_or_accept() {
  Result<std::shared_ptr<Domain>> domain = domains_.get(*id_, options_.ord > 0);
  if (!domain) return domain.error();
  WorkQueues::Owner& owner = *this;
  queues_ = std::make_unique<WorkQueues>(context(), *std::move(domain), owner);
  const Result<transport::Capabilities> capabilities = queues_->open(*id_, options_);
  if (!capabilities) return capabilities.error();

  const Device& device = queues_->device();
  link_.capabilities = *capabilities;
  link_.device = device.name;
  link_.ird = std::min(link_.ird, static_cast<std::uint32_t>(device.limits.max_qp_rd_atom));
  link_.ord = std::min(link_.ord, static_cast<std::uint32_t>(device.limits.max_qp_init_rd_atom));
  const std::vector<std::byte> private_data = events().private_data(*capabilities);
  rdma_conn_param parameters{};  // No RNR retries: credits make sure that a Receive is there.
  parameters.private_data = private_data.data();
  parameters.private_data_len = static_cast<std::uint8_t>(private_data.size());
  parameters.responder_resources = static_cast<std::uint8_t>(link_.ird);
  parameters.initiator_depth = static_cast<std::uint8_t>(link_.ord);
  parameters.retry_count = kTransportRetries;

  const SigpipeGuard guard(device.is_siw);
  answered_ = true;
  if ((initiator_ ? rdma_connect : rdma_accept)(id_.get(), &parameters) != 0) {
    return Error{ErrorKind::kUnreachable, transport::errno_text()};
  }
  return initiator_ ? Result<>() : queues_->watch();
}

Result<> VerbsQueuePair::on_accepted_by_peer(CmEvent event) {
  // InfiniBand mirrors these two values in this event, and siw does not.
  if (queues_->device().is_siw) std::swap(event.responder_resources, event.initiator_depth);
  link_.ird = std::min(link_.ird, event.responder_resources);
  link_.ord = std::min(link_.ord, event.initiator_depth);
  link_.peer_private_data = std::move(event.private_data);
  Result<> watching = queues_->watch();
  if (watching) establish();
  return watching;
}

void VerbsQueuePair::establish() {
  if (!std::exchange(established_, true)) events().on_established(link_);
}

void VerbsQueuePair::on_receive(Bytes message, std::optional<std::uint32_t> invalidated) {
  establish();  // The first call can overtake the ESTABLISHED event.
  if (!closed()) events().on_receive(message, invalidated);
}

void VerbsQueuePair::post_receives(std::uint32_t count) {
  if (!closed()) queues_->post_receives(count);
}

Result<transport::RemoteAddress> VerbsQueuePair::reserve_key(Bytes memory,
                                                             transport::Access access) {
  return queues_->keys().reserve(memory, access);
}

void VerbsQueuePair::release_key(std::uint32_t key) { queues_->keys().release(key); }

void VerbsQueuePair::post(transport::WorkId id, std::span<const transport::WorkRequest> chain) {
  if (closed()) return;
  for (const transport::WorkRequest& request : chain) count(request);
  queues_->post(id, chain);
}

void VerbsQueuePair::release() {
  watch_.stop();
  queues_.reset();
  if (!initiator_ && !answered_) CmRequest::reject(id_);
  id_.reset();
  channel_.reset();
}

}  // namespace rdmarpc::verbs
