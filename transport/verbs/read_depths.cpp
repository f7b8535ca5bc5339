#include "transport/verbs/read_depths.h"

namespace rdmarpc::verbs {
namespace {

ReadDepths device_depths(const Device& device) {
  return {.ird = static_cast<std::uint32_t>(device.limits.max_qp_rd_atom),
          .ord = static_cast<std::uint32_t>(device.limits.max_qp_init_rd_atom)};
}

/// erdma's two ends tell each other no depths on iWARP.
bool exchanges_no_depths(const Device& device) {
  return device.is_iwarp && device.is(Family::kErdma);
}

}  // namespace

ReadDepths depths_to_offer(const Device& device, ReadDepths wishes,
                           std::optional<ReadDepths> request) {
  const ReadDepths possible = wishes.within(device_depths(device));
  return request && !learns_depths_late(device) ? possible.within(*request) : possible;
}

std::uint32_t ird_to_program(const Device& device, ReadDepths offered) {
  // A peer that cannot know our IRD may use all that the device has.
  return exchanges_no_depths(device) && offered.ird > 0 ? device_depths(device).ird : offered.ird;
}

/// irdma puts its own limits into a request, and sets its ORD to the peer's IRD whatever we say.
bool learns_depths_late(const Device& device) {
  return device.is_iwarp && device.is(Family::kIrdma);
}

ReadDepths established_depths(const Device& device, ReadDepths offered, ReadDepths event) {
  if (exchanges_no_depths(device)) return offered;
  const bool is_swapped = device.is_iwarp && !device.is(Family::kCxgb4);
  return offered.within(is_swapped ? ReadDepths{.ird = event.ord, .ord = event.ird} : event);
}

}  // namespace rdmarpc::verbs
