#include "transport/verbs/queue_pair.h"

#include "transport/verbs/causes.h"
#include "transport/verbs/sigpipe_guard.h"

namespace rdmarpc::verbs {
namespace {

constexpr int kResolveMs = 5000;
constexpr std::uint8_t kTransportRetries = 7;
/// 268 ms, so that a lost packet is sent again well before a client gives up on a revocation, and
/// a connection outlives two seconds of silence. Linux's default on RoCE is 0.5 to 2 s.
constexpr std::uint8_t kRoceAckTimeout = 16;

/// InfiniBand's subnet manager knows its fabric, and rxe can be as slow as its processor.
bool needs_ack_timeout(const Device& device, const rdma_cm_id& id) {
  ibv_port_attr port{};
  return !device.is_iwarp && !device.is(Family::kRxe) &&
         ibv_query_port(id.verbs, id.port_num, &port) == 0 &&
         port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

Error resolve_error() {
  // For a loopback address, siw gives EINVAL.
  if (errno == ENODEV || errno == EINVAL) return no_device_for_address();
  return failure(ErrorKind::kUnreachable, "find a route");
}

}  // namespace

VerbsQueuePair::VerbsQueuePair(transport::Context& context, Domains& domains,
                               transport::QueuePairOptions options,
                               const transport::SocketAddress& peer,
                               std::optional<CmRequest> request)
    : QueuePair(context),
      domains_(domains),
      options_(std::move(options)),
      peer_(peer),
      initiator_(!request),
      watch_(*context.loop,
             [this](std::uint32_t) { close_if_out_of_memory([this] { take_event(); }); }) {
  if (!request) return;
  channel_ = std::move(request->channel);
  id_ = std::move(request->event.new_id);
  requested_depths_ = depths_in(request->event);
  link_.peer_private_data = std::move(request->event.private_data);
}

void VerbsQueuePair::begin() {
  Result<> begun = join_channel();
  if (begun) begun = initiator_ ? resolve_address() : join_device();
  if (begun && !initiator_) begun = connect_or_accept();
  if (!begun) close(begun.error());
}

Result<> VerbsQueuePair::join_channel() {
  if (initiator_) {
    Result<EventChannel> channel = open_event_channel();
    if (!channel) return channel.error();
    channel_ = *std::move(channel);
  }
  return watch_.start(channel_->fd, EPOLLIN);
}

Result<> VerbsQueuePair::resolve_address() {
  queues_.reset();  // Of an earlier try.
  Result<CmId> id = create_id(*channel_);
  if (!id) return id.error();
  id_ = *std::move(id);

  std::optional<transport::SocketAddress>& source = options_.route.source;
  if (source && rdma_bind_addr(id_.get(), source->get()) != 0) {
    return transport::unusable_source(errno == ENODEV ? "no RDMA device has it"
                                                      : transport::errno_text());
  }
  if (rdma_resolve_addr(id_.get(), nullptr, peer_.get(), kResolveMs) != 0) return resolve_error();
  return {};
}

Result<> VerbsQueuePair::resolve_route() {
  // First, since the route carries the options to the server.
  if (Result<> joined = join_device(); !joined) return joined;
  if (rdma_resolve_route(id_.get(), kResolveMs) != 0) return resolve_error();
  return {};
}

Result<> VerbsQueuePair::join_device() {
  Result<std::shared_ptr<Domain>> domain =
      domains_.get(*id_, options_, initiator_ ? std::optional(peer_) : std::nullopt);
  if (!domain) return domain.error();
  domain_ = *std::move(domain);

  if (!set_option(*id_, RDMA_OPTION_ID_TOS, options_.route.traffic_class)) {
    return failure(ErrorKind::kUnreachable, "set the traffic class");
  }
  if (!set_option(*id_, RDMA_OPTION_ID_ACK_TIMEOUT, options_.ack_timeout)) {
    return failure(ErrorKind::kUnreachable, "set the ACK timeout");
  }
  // A server takes the timeout that its client has asked for.
  if (initiator_ && !options_.ack_timeout && needs_ack_timeout(domain_->device(), *id_)) {
    set_option(*id_, RDMA_OPTION_ID_ACK_TIMEOUT, kRoceAckTimeout);  // An old kernel keeps its own.
  }
  return {};
}

void VerbsQueuePair::on_failed(Error error) {
  if (!closed()) close(with_port_state(std::move(error), *id_));
}

void VerbsQueuePair::take_event() {
  std::optional<CmEvent> event = next_event(*channel_);
  if (!event || closed()) return;
  if (const Result<> done = on_event(std::move(*event)); !done) close(done.error());
}

Result<> VerbsQueuePair::on_event(CmEvent event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return resolve_route();
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return connect_or_accept();
    case RDMA_CM_EVENT_ESTABLISHED:
      return on_established(std::move(event));
    case RDMA_CM_EVENT_DISCONNECTED:
      // The peer's last replies may be waiting, and the device may know of a cause.
      if (established_) queues_->look_for_cause();
      return transport::peer_closed();
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return Error{ErrorKind::kDisconnected, "the RDMA device was removed"};
    case RDMA_CM_EVENT_ADDR_CHANGE:
      return address_moved();
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
      return {};
    default:
      if (initiator_ && !established_ && port_tries_.may_try_again_after(-event.status)) {
        return resolve_address();
      }
      return with_port_state(connect_error(event), *id_);
  }
}

Result<> VerbsQueuePair::connect_or_accept() {
  WorkQueues::Owner& owner = *this;
  queues_ = std::make_unique<WorkQueues>(context(), *domain_, options_, owner);
  const Result<transport::Capabilities> capabilities = queues_->open(*id_, options_);
  if (!capabilities) return capabilities.error();

  const Device& device = domain_->device();
  const ReadDepths depths =
      depths_to_offer(device, {options_.ird, options_.ord}, requested_depths_);
  link_.capabilities = *capabilities;
  link_.device = device.name;
  link_.pinned_bytes = queues_->pinned_bytes();
  link_.ird = depths.ird;
  link_.ord = depths.ord;
  const std::vector<std::byte> private_data = events().private_data(*capabilities);
  rdma_conn_param parameters{};  // No RNR retries: credits make sure that a Receive is there.
  parameters.private_data = private_data.data();
  parameters.private_data_len = static_cast<std::uint8_t>(private_data.size());
  parameters.responder_resources = static_cast<std::uint8_t>(ird_to_program(device, depths));
  parameters.initiator_depth = static_cast<std::uint8_t>(link_.ord);
  parameters.retry_count = kTransportRetries;

  const SigpipeGuard guard(device.is(Family::kSiw));
  answered_ = true;
  if ((initiator_ ? rdma_connect : rdma_accept)(id_.get(), &parameters) != 0) {
    if (initiator_ && port_tries_.may_try_again_after(errno)) return resolve_address();
    return Error{ErrorKind::kUnreachable, transport::errno_text()};
  }
  return initiator_ || learns_depths_late(device) ? Result<>() : queues_->watch();
}

Result<> VerbsQueuePair::on_established(CmEvent event) {
  const Device& device = domain_->device();
  if (!initiator_ && !learns_depths_late(device)) {
    establish();
    return {};
  }
  const ReadDepths depths = established_depths(device, {link_.ird, link_.ord}, depths_in(event));
  link_.ird = depths.ird;
  link_.ord = depths.ord;
  if (initiator_) link_.peer_private_data = std::move(event.private_data);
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
  domain_.reset();
  channel_.reset();
}

}  // namespace rdmarpc::verbs
