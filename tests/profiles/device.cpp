// The device as libibverbs shows it: its limits, its port, its events and its registrations.
#include "tests/profiles/real.h"
#include "tests/profiles/state.h"
#include "tests/profiles/work.h"

#undef ibv_reg_mr

using namespace rdmarpc::profiles;

namespace {

constexpr int kCompletionVectors = 8;

int query_played_port(ibv_context* context, std::uint8_t number, ibv_port_attr* port,
                      std::size_t size) {
  const Locked state;
  const int error = state->real_query_port(context, number, port, size);
  if (played() != nullptr && !state->port_is_active) port->state = IBV_PORT_DOWN;
  return error;
}

ibv_mw* refuse_window(ibv_pd* /*pd*/, ibv_mw_type /*type*/) {
  errno = EOPNOTSUPP;
  return nullptr;
}

bool is_same_event(const ibv_async_event& one, const ibv_async_event& other) {
  const bool of_port =
      one.event_type == IBV_EVENT_PORT_ERR || one.event_type == IBV_EVENT_PORT_ACTIVE;
  return one.event_type == other.event_type && (of_port || one.element.qp == other.element.qp);
}

}  // namespace

/// The inline functions of verbs.h go through the context. librdmacm's contexts are changed too,
/// since it hands them out.
INTERPOSED ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* const context = REAL(ibv_open_device)(device);
  if (context == nullptr || family() == nullptr) return context;
  if (family()->is_iwarp() != (device->transport_type == IBV_TRANSPORT_IWARP)) {
    REAL(ibv_close_device)(context);
    errno = EMEDIUMTYPE;  // This device cannot play that family.
    return nullptr;
  }
  const Locked state;
  state->real_ops = context->ops;
  context->ops.post_send = post_played_work;
  context->ops.req_notify_cq = arm_played_queue;
  context->ops.poll_cq = poll_played_completions;
  if (!family()->allocates_windows) context->ops.alloc_mw = refuse_window;
  state->real_query_port = std::exchange(verbs_get_ctx(context)->query_port, query_played_port);
  context->num_comp_vectors = kCompletionVectors;
  context->async_fd = state->devices.emplace(context, context->async_fd).first->second.descriptor();
  return context;
}

INTERPOSED int ibv_close_device(ibv_context* context) {
  if (family() != nullptr) {
    const auto device = Locked()->devices.extract(context);
    context->async_fd = device.mapped().real_descriptor();
  }
  return REAL(ibv_close_device)(context);
}

INTERPOSED int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const int error = REAL(ibv_query_device)(context, device_attr);
  const Family* const family = played();
  if (error != 0 || family == nullptr) return error;
  device_attr->vendor_id = family->vendor;
  device_attr->device_cap_flags = family->flags;
  device_attr->max_qp_wr = family->max_qp_wr;
  device_attr->max_cqe = family->max_cqe;
  device_attr->max_qp_rd_atom = family->max_ird;
  device_attr->max_qp_init_rd_atom = family->max_ord;
  return 0;
}

INTERPOSED int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  if (played() == nullptr) return REAL(ibv_get_async_event)(context, event);
  const Locked state;
  EventSource<ibv_async_event>& events = state->devices.at(context);
  if (const std::optional<ibv_async_event> added = events.take()) {
    *event = state->unacknowledged_errors.emplace_back(*added);
    return 0;
  }
  const RealEvents real_events(*context);
  return REAL(ibv_get_async_event)(context, event);
}

INTERPOSED void ibv_ack_async_event(ibv_async_event* event) {
  const Locked state;
  const auto added = std::ranges::find_if(
      state->unacknowledged_errors, [&](const auto& one) { return is_same_event(one, *event); });
  if (added == state->unacknowledged_errors.end()) return REAL(ibv_ack_async_event)(event);
  state->unacknowledged_errors.erase(added);
}

INTERPOSED ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                                    unsigned access) {
  ibv_mr* const region = REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
  if (region != nullptr && played() != nullptr) {
    Locked()->regions[region] = {pd, reinterpret_cast<std::uintptr_t>(addr), length, access};
  }
  return region;
}

INTERPOSED ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr),
                          static_cast<unsigned>(access));
}

INTERPOSED int ibv_dereg_mr(ibv_mr* mr) {
  if (played() == nullptr) return REAL(ibv_dereg_mr)(mr);
  const Locked state;
  const int error = REAL(ibv_dereg_mr)(mr);
  if (error == 0) state->regions.erase(mr);
  return error;
}

/// RDMARPC_TEST_OLD_KERNEL plays one that does not copy pinned pages on fork().
INTERPOSED ibv_fork_status ibv_is_fork_initialized() {
  // NOLINTBEGIN(*-mt-unsafe)
  if (played() == nullptr || std::getenv("RDMARPC_TEST_OLD_KERNEL") == nullptr) {
    return REAL(ibv_is_fork_initialized)();
  }
  return std::getenv("RDMAV_FORK_SAFE") != nullptr ? IBV_FORK_ENABLED : IBV_FORK_DISABLED;
  // NOLINTEND(*-mt-unsafe)
}
