#include "transport/verbs/adapter.h"

#include <fmt/core.h>

#include "transport/verbs/causes.h"

namespace rdmarpc::verbs {

Result<std::shared_ptr<Adapter>> Adapter::open(transport::Context& context, ibv_device& device,
                                               std::uint32_t loop_number,
                                               transport::WarningHandler& warn) {
  DeviceContext verbs(ibv_open_device(&device));
  if (!verbs) {
    return failure(
        errno == EMFILE || errno == ENFILE ? ErrorKind::kNoResources : ErrorKind::kUnreachable,
        "open the RDMA device");
  }
  Result<Device> facts = Device::query(*verbs);
  if (!facts) return facts.error();
  const int events = verbs->async_fd;
  make_nonblocking(events);
  auto adapter =
      std::make_shared<Adapter>(context, std::move(verbs), *std::move(facts), loop_number, warn);
  Result<> watching = adapter->events_.start(events, EPOLLIN);
  if (watching) watching = adapter->removals_.start();
  if (!watching) return watching.error();
  return adapter;
}

Adapter::Adapter(transport::Context& context, DeviceContext verbs, Device device,
                 std::uint32_t loop_number, transport::WarningHandler& warn)
    : verbs_(std::move(verbs)),
      device_(std::move(device)),
      loop_number_(loop_number),
      warn_(warn),
      removals_(*context.loop, context.memory, [this] { registrations_.purge(); }),
      events_(*context.loop, [this](std::uint32_t) { take_events(); }) {}

int Adapter::completion_vector() const {
  const auto vectors = static_cast<std::uint32_t>(std::max(verbs_->num_comp_vectors, 1));
  return static_cast<int>(loop_number_ % vectors);
}

void Adapter::take_events() {
  ibv_async_event event{};
  while (ibv_get_async_event(verbs_.get(), &event) == 0) {
    // A queue cannot be destroyed before its events are acknowledged.
    const std::unique_ptr<ibv_async_event, Deleter<ibv_ack_async_event>> acknowledge(&event);
    on_event(event);
  }
  if (errno != EIO) return;
  events_.stop();  // The kernel has taken the device away.
  fail_all();
}

void Adapter::on_event(const ibv_async_event& event) {
  const ibv_event_type type = event.event_type;
  if (std::optional<Error> fault = queue_error(type, device_.is_iwarp)) {
    void* const user =
        type == IBV_EVENT_CQ_ERR ? event.element.cq->cq_context : event.element.qp->qp_context;
    static_cast<User*>(user)->on_fault(*std::move(fault));
  } else if (type == IBV_EVENT_DEVICE_FATAL) {
    fail_all();
  } else if (type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_PORT_ACTIVE) {
    // Connections outlive a short outage, so they are left to fail by themselves.
    warn(fmt::format(
        "port {} of {} is {}", event.element.port_num, device_.name,
        type == IBV_EVENT_PORT_ERR ? "down; check its cable and its switch" : "up again"));
  }
}

void Adapter::fail_all() {
  for (User& user : users_) {
    user.on_fault(transport::device_fault(fmt::format(
        "{} has failed or was removed; the kernel's log should say why", device_.name)));
  }
}

}  // namespace rdmarpc::verbs
