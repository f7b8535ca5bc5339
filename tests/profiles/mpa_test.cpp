// Our iwarp:// client against the MPA responders of the adapters' drivers.
#include <fmt/core.h>

#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

// In the word that follows an MPA frame's header (RFC 6581, 9).
constexpr std::uint32_t kPeerToPeer = 0x8000'0000;
constexpr std::uint32_t kFirstWrite = 0x8000;
constexpr std::uint32_t kFirstRead = 0x4000;

/// The Reply's word, or nothing for a reset.
std::optional<std::uint32_t> answer_of(std::string_view driver, std::uint32_t offer) {
  const std::uint32_t ird = offer >> 16 & 0x3fff;
  const std::uint32_t kinds = offer & (kFirstWrite | kFirstRead);
  const bool peer_to_peer = (offer & kPeerToPeer) != 0 && kinds != 0;
  if (driver == "irdma") {  // irdma_negotiate_mpa_v2_ird_ord, irdma_build_mpa_v2
    if (!peer_to_peer) return std::nullopt;
    return kPeerToPeer | 127 << 16 | ((kinds & kFirstRead) != 0 ? kFirstRead : kFirstWrite) | ird;
  }
  const std::uint32_t ord = std::min(ird, 32U);
  if (!peer_to_peer) return ord;
  // cxgb4's send_mpa_reply names the Read of its module's parameter, whatever it has agreed to.
  if (driver == "cxgb4") return kPeerToPeer | 1 << 16 | kFirstRead | ord;
  return kPeerToPeer | kinds | ord;  // qed_iwarp_mpa_received
}

TEST_CASE("The default iwarp:// client gets a reply through each adapter's MPA responder") {
  const std::string driver = GENERATE("irdma", "cxgb4", "qedr");
  const bool stray_reset = GENERATE(false, true);
  CAPTURE(driver, stray_reset);
  World world("iwarp");
  RawSocket peer(world);
  Outcomes outcomes;
  Client client =
      must(Client::connect(peer.listen(), {.loop = &world.loop(), .wait_for_connection = false}));
  client.call(client.prepare(procedure(0)), outcomes.collector());
  std::uint32_t offer = word_at(peer.receive(32), 5);
  if (stray_reset || !answer_of(driver, offer)) {
    peer.reset();
    offer = word_at(peer.receive(32), 5);
  }
  const std::optional<std::uint32_t> answer = answer_of(driver, offer);
  REQUIRE(answer);
  peer.send(mpa_reply(fmt::format("50 02 0004 {:08x}", *answer)));

  // Each driver has by now told its adapter to wait for the first message that was offered.
  if ((offer & kPeerToPeer) != 0) {
    REQUIRE((offer & (kFirstWrite | kFirstRead)) == kFirstWrite);
    const Data first = peer.receive_fpdu();
    REQUIRE((first.size() == 14 && first.part(0, 2) == tagged(0, {}, {}).part(0, 2)));
  }
  for (std::uint32_t number = 1; outcomes.all.empty() && number < 4; ++number) {
    Data call = peer.receive_fpdu();
    while (call.size() == 14) call = peer.receive_fpdu();  // More, if we have kept it waiting.
    REQUIRE(call.part(0, 18) == untagged(3, 0, number, {}));
    const std::uint32_t xid = word_at(call.part(18), 0);
    peer.send(fpdu(untagged(3, 0, number, encode({.xid = xid}) + rpc_reply(xid))));
    world.settle();
  }
  CHECK(outcomes.successes() == 1);
}

}  // namespace
}  // namespace rdmarpc::test
