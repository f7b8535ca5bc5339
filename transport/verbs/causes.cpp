#include "transport/verbs/causes.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include "transport/listener.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::verbs {
namespace {

std::string_view likely_cause(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
      return "the peer stopped acknowledging packets: it is gone, or the network drops them "
             "(check the MTU, tclass and ack_timeout)";
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return "the peer had no Receive posted, so one end has miscounted the credits";
    case IBV_WC_REM_ACCESS_ERR:
      return "the peer refused a key, most likely that of a call which it had given up";
    case IBV_WC_REM_INV_REQ_ERR:
      return "the peer refused a request: a Send above its inline size, or more Reads than its IRD";
    case IBV_WC_REM_OP_ERR:
      return "the peer's adapter could not use its own memory; its log should say why";
    case IBV_WC_LOC_LEN_ERR:
      return "the peer sent a message above the inline size";
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return "local memory was not registered for this use, or has been freed";
    case IBV_WC_MW_BIND_ERR:
      return "a memory window could not be bound or invalidated";
    case IBV_WC_LOC_QP_OP_ERR:
      return "on iWARP, most likely the peer has closed; else the kernel's log may say why";
    default:
      return "the kernel's log may say why";
  }
}

/// InfiniBand's and RoCE's reasons (rdma/ib_cm.h). iWARP gives an errno, which tells none apart.
std::string reject_cause(int reason) {
  switch (reason) {
    case 1:
    case 3:
      return "the server's adapter is out of resources";
    case 4:
      return "the server did not accept it in time";
    case 8:
      return "nothing listens on that port";
    case 10:
      return "the server still has a stale connection from this queue pair; try again";
    case 12:
      return "the server does not know our address (GID); both ends need the same RoCE version";
    case 14:
    case 15:
      return "the server does not allow this traffic class";
    case 26:
      return "the two ends have different MTUs";
    case 27:
      return "the server's adapter cannot take that many Reads; lower ird";
    case 28:
      return "the server rejected it, perhaps at a limit; its log should say why";
    default:
      return reason > 0 ? fmt::format("reject reason {}", reason)
                        : "nothing listens on that port, or the server rejected it";
  }
}

std::string_view likely_cause(rdma_cm_event_type event) {
  switch (event) {
    case RDMA_CM_EVENT_ADDR_ERROR:
      return "; no host on an RDMA interface's network has that address";
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return "; there is no path to that host: on InfiniBand, check the subnet manager";
    case RDMA_CM_EVENT_UNREACHABLE:
      return "; that host may have no RDMA device of this kind, or a firewall may be in the way";
    default:
      return "";
  }
}

}  // namespace

Error completion_error(ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) return {ErrorKind::kDisconnected, "the connection was closed"};
  return transport::device_fault(fmt::format("the RDMA device reported: {}; {}",
                                             ibv_wc_status_str(status), likely_cause(status)));
}

Error connect_error(const CmEvent& event) {
  if (event.status == -ENODEV) return no_device_for_address();
  if (event.type == RDMA_CM_EVENT_REJECTED) {
    return {ErrorKind::kUnreachable,
            fmt::format("{}: {}", transport::errno_text(ECONNREFUSED), reject_cause(event.status))};
  }
  return {ErrorKind::kUnreachable,
          fmt::format("{} ({}){}", transport::errno_text(-event.status), rdma_event_str(event.type),
                      likely_cause(event.type))};
}

std::optional<Error> queue_error(ibv_event_type event, bool is_iwarp) {
  const auto words = [&](std::string_view cause) {
    return fmt::format("the RDMA device reported: {}; {}", ibv_event_type_str(event), cause);
  };
  switch (event) {
    case IBV_EVENT_QP_ACCESS_ERR:
      return transport::device_fault(
          words("the peer used a key that is revoked or wrong, or went beyond its memory"));
    case IBV_EVENT_QP_REQ_ERR:
      return transport::device_fault(
          words("the peer sent an invalid request, such as more Reads than our IRD"));
    case IBV_EVENT_CQ_ERR:
      return transport::device_fault(words("the completion queue overflowed"));
    case IBV_EVENT_QP_FATAL:
      // iWARP devices report this for a peer that has merely left.
      if (is_iwarp) return Error{ErrorKind::kDisconnected, words("the peer may have reset it")};
      return transport::device_fault(words("the queue pair failed; the kernel's log may say why"));
    default:
      return std::nullopt;
  }
}

Error address_moved() {
  return transport::device_fault(
      "the address has moved to another adapter, as when a bond fails over");
}

Error with_port_state(Error error, const rdma_cm_id& id) {
  ibv_port_attr port{};
  if (id.verbs != nullptr && ibv_query_port(id.verbs, id.port_num, &port) == 0 &&
      port.state != IBV_PORT_ACTIVE) {
    error.message +=
        fmt::format("; port {} of {} is down", id.port_num, ibv_get_device_name(id.verbs->device));
  }
  return error;
}

Error pinning_failure(std::string_view action) {
  const int cause = errno;
  Error error = failure(cause == EFAULT ? ErrorKind::kInvalid : ErrorKind::kNoResources, action);
  rlimit limit{};
  if ((cause == ENOMEM || cause == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    error.message += fmt::format(
        "; locked memory is limited to {} bytes in all: raise 'ulimit -l', or LimitMEMLOCK= in a "
        "systemd unit",
        limit.rlim_cur);
  }
  return error;
}

}  // namespace rdmarpc::verbs
