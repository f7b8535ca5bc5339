// What devices report, in words that name the likely cause.
#pragma once

#include "transport/verbs/cm_events.h"

namespace rdmarpc::verbs {

/// For a work request that has failed.
Error completion_error(ibv_wc_status status);
/// For an event that ends an attempt to connect.
Error connect_error(const CmEvent& event);
/// Nothing if the event leaves its queue pair or completion queue working.
std::optional<Error> queue_error(ibv_event_type event, bool is_iwarp);
Error address_moved();
/// Adds that the port is down, if it is, since that is then the likely cause.
Error with_port_state(Error error, const rdma_cm_id& id);
/// Like failure(), for what pins memory. It names the limit on locked memory if that may be why.
Error pinning_failure(std::string_view action);

}  // namespace rdmarpc::verbs
