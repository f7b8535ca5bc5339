// How each iWARP driver treats read depths, on top of siw's exchange of them.
#pragma once

#include "tests/profiles/state.h"

namespace rdmarpc::profiles {

/// Sets the two fields of an event as rdma_cm does from a driver's "ird" and "ord".
inline void report(rdma_conn_param& event, ReadDepths from_driver) {
  event.initiator_depth = from_driver.ird;
  event.responder_resources = from_driver.ord;
}

inline ReadDepths in_request_event(const Family& family, ReadDepths peer) {
  if (family.depths == Depths::kDictated) return {.ird = family.max_ird, .ord = 0};
  if (family.depths == Depths::kUnspoken) return {family.max_ird, family.max_ord};
  return {std::min(peer.ird, family.max_ird), std::min(peer.ord, family.max_ord)};
}

inline ReadDepths programmed_by_connect(const Family& family, ReadDepths given) {
  // irdma_record_ird_ord and c4iw_connect keep one Read for the message after the MPA Reply.
  if (family.depths == Depths::kDictated || family.depths == Depths::kAgreed) {
    given.ord = std::max<std::uint8_t>(given.ord, 1);
  }
  return given;
}

/// `reply` has the responder's depths.
inline ReadDepths programmed_after_reply(const Family& family, ReadDepths own, ReadDepths reply) {
  if (family.depths == Depths::kUnspoken) return own;
  if (family.depths == Depths::kSwapped) return {.ird = reply.ord, .ord = reply.ird};
  return {.ird = family.depths == Depths::kDictated ? own.ird : reply.ord,
          .ord = std::min(own.ord, reply.ird)};
}

inline ReadDepths programmed_by_accept(const Family& family, ReadDepths given, ReadDepths peer) {
  if (family.depths == Depths::kUnspoken) return given;
  if (family.depths == Depths::kDictated) given = {family.max_ird, family.max_ord};
  if (family.depths == Depths::kAgreed) {
    given.ird = std::max(given.ird, std::min(peer.ord, family.max_ird));
  }
  return {.ird = given.ird, .ord = std::min(given.ord, peer.ird)};
}

inline ReadDepths in_established_event(const Family& family, ReadDepths own) {
  if (family.depths == Depths::kUnspoken) return {};
  return family.depths == Depths::kAgreed ? ReadDepths{.ird = own.ord, .ord = own.ird} : own;
}

}  // namespace rdmarpc::profiles
