// How a connection learns its IRD and ORD. Each iWARP driver fills rdma_cm's events in its own way,
// and ibv_query_qp is no help: there it gives zeros, or the two swapped and rounded up.
#pragma once

#include "transport/verbs/cm_events.h"
#include "transport/verbs/device.h"

namespace rdmarpc::verbs {

struct ReadDepths {
  std::uint32_t ird = 0;
  std::uint32_t ord = 0;

  [[nodiscard]] ReadDepths within(ReadDepths most) const {
    return {std::min(ird, most.ird), std::min(ord, most.ord)};
  }
};

/// The two numbers of an event, as InfiniBand means them: the most that this end can use.
inline ReadDepths depths_in(const CmEvent& event) {
  return {.ird = event.responder_resources, .ord = event.initiator_depth};
}

/// What this end can use of `wishes`, as far as the device and a peer's `request` say.
ReadDepths depths_to_offer(const Device& device, ReadDepths wishes,
                           std::optional<ReadDepths> request);
/// The IRD to give the device, for an end that has offered `offered`.
std::uint32_t ird_to_program(const Device& device, ReadDepths offered);
/// Whether a server learns its ORD only from the ESTABLISHED event.
bool learns_depths_late(const Device& device);
/// What holds once that event has come: for a client, or where learns_depths_late().
ReadDepths established_depths(const Device& device, ReadDepths offered, ReadDepths event);

}  // namespace rdmarpc::verbs
