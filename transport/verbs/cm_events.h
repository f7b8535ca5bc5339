#pragma once

#include <cerrno>
#include <optional>
#include <vector>

#include "transport/verbs/handles.h"

namespace rdmarpc::verbs {

/// A copy of an rdma_cm event, which is acknowledged at once: an id cannot be destroyed before.
struct CmEvent {
  rdma_cm_event_type type = RDMA_CM_EVENT_DISCONNECTED;
  int status = 0;
  CmId new_id{};  ///< With CONNECT_REQUEST.
  std::uint32_t responder_resources = 0;
  std::uint32_t initiator_depth = 0;
  std::vector<std::byte> private_data{};
};

/// A CONNECT_REQUEST on a channel of its own. It is rejected unless its id is taken.
class CmRequest {
 public:
  static Result<CmRequest> take_over(CmEvent event);
  CmRequest(CmRequest&&) = default;
  CmRequest& operator=(CmRequest&&) = delete;
  ~CmRequest() { reject(event.new_id); }
  static void reject(const CmId& id);

  EventChannel channel;
  CmEvent event;

 private:
  explicit CmRequest(CmEvent request) : event(std::move(request)) {}
};

/// Non-blocking. With no device, the error says what to use instead.
Result<EventChannel> open_event_channel();
Result<CmId> create_id(rdma_event_channel& channel);
/// For the options of one byte. With no value, it does nothing and succeeds.
bool set_option(rdma_cm_id& id, int option, std::optional<std::uint8_t> value);
std::optional<CmEvent> next_event(rdma_event_channel& channel);

/// rdma_cm chooses a port without asking TCP, in whose ports iWARP lives. So that port may be
/// taken, and then only a new id gets another. This counts the tries.
class PortTries {
 public:
  bool may_try_again_after(int error) {
    return (error == EADDRINUSE || error == EADDRNOTAVAIL) && --left_ > 0;
  }

 private:
  int left_ = 32;
};

/// For an address that no device serves.
Error no_device_for_address();

}  // namespace rdmarpc::verbs
