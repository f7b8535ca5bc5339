#include "transport/verbs/cm_events.h"

#include <rdmarpc/devices.h>

#include "transport/listener.h"
#include "transport/verbs/sigpipe_guard.h"

namespace rdmarpc::verbs {

Result<EventChannel> open_event_channel() {
  EventChannel channel(rdma_create_event_channel());
  if (channel) {
    make_nonblocking(channel->fd);
    return channel;
  }
  if (errno == EMFILE || errno == ENFILE) return failure(ErrorKind::kNoResources, "open rdma_cm");
  const Error error = failure(ErrorKind::kUnreachable, "open /dev/infiniband/rdma_cm");
  if (!list_devices().empty())
    return Error{error.kind, error.message + " (is the rdma_ucm module loaded?)"};
  return transport::no_device("this machine has no RDMA device; iwarp:// works without one");
}

Result<CmRequest> CmRequest::take_over(CmEvent event) {
  CmRequest request(std::move(event));
  Result<EventChannel> channel = open_event_channel();
  if (!channel) return channel.error();
  request.channel = *std::move(channel);
  if (rdma_migrate_id(request.event.new_id.get(), request.channel.get()) != 0) {
    return failure(ErrorKind::kNoResources, "take over the connection");
  }
  return request;
}

void CmRequest::reject(const CmId& id) {
  if (!id) return;
  const SigpipeGuard guard(true);
  rdma_reject(id.get(), nullptr, 0);
}

Result<CmId> create_id(rdma_event_channel& channel) {
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(&channel, &id, nullptr, RDMA_PS_TCP) != 0) {
    return failure(ErrorKind::kNoResources, "create an rdma_cm id");
  }
  return CmId(id);
}

bool set_option(rdma_cm_id& id, int option, std::optional<std::uint8_t> value) {
  return !value || rdma_set_option(&id, RDMA_OPTION_ID, option, &*value, sizeof *value) == 0;
}

std::optional<CmEvent> next_event(rdma_event_channel& channel) {
  rdma_cm_event* raw = nullptr;
  if (rdma_get_cm_event(&channel, &raw) != 0) return std::nullopt;
  const std::unique_ptr<rdma_cm_event, Deleter<rdma_ack_cm_event>> acknowledge(raw);
  const rdma_conn_param& conn = raw->param.conn;
  CmEvent event{.type = raw->event,
                .status = raw->status,
                .responder_resources = conn.responder_resources,
                .initiator_depth = conn.initiator_depth};
  if (const auto* const data = static_cast<const std::byte*>(conn.private_data)) {
    event.private_data.assign(data, data + conn.private_data_len);
  }
  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) event.new_id.reset(raw->id);
  return event;
}

Error no_device_for_address() {
  return transport::no_device(
      "no RDMA device serves this address; use an address on an RDMA interface, or iwarp://, "
      "which needs none");
}

}  // namespace rdmarpc::verbs
