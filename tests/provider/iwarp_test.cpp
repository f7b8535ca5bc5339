// Software iWARP against a peer that sends and expects exact bytes.
#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using namespace transport;

/// A raw initiator, and our responder.
struct RawInitiator : World {
  explicit RawInitiator(std::string_view request = "50 02 0004 0008 0008",
                        const QueuePairOptions& options = Endpoint::usual_options())
      : World("iwarp") {
    peer.connect(ours.listen(options));
    peer.send(mpa_request(request));
    reply = peer.receive(20);
    reply = reply + peer.receive(word_at(reply, 4) & 0xffff);
  }

  /// Layer, type and code.
  Data terminate_cause() {
    Data ulpdu = peer.receive_fpdu();
    while (ulpdu[1] == std::byte{0x42}) ulpdu = peer.receive_fpdu();
    REQUIRE(ulpdu.part(0, 18) == untagged(7, 2, 1, {}));
    REQUIRE(peer.receive_to_end().empty());
    CHECK(ours.wait_until_closed().kind == ErrorKind::kProtocol);
    return ulpdu.part(18, 2);
  }

  Endpoint ours{*this};
  RawSocket peer{*this};
  Data reply;
};

TEST_CASE("The responder answers each kind of MPA Request in kind") {
  const auto [request, reply] = GENERATE(table<std::string, std::string>({
      {"40 01 0000", "40 01 0000"},                      // Revision 1.
      {"00 02 0000", "00 02 0000"},                      // Revision 2, not enhanced.
      {"10 02 0004 0080 0000", "10 02 0004 0000 0008"},  // siw, which wants no CRC.
      {"5f 02 0004 0003 0005", "50 02 0004 0005 0003"},  // Unknown flags; depths mirrored.
      {"50 02 0004 3fff 3fff", "50 02 0004 3fff 3fff"},  // Left to the application.
      {"50 02 0004 c004 c004", "50 02 0004 8004 8004"},  // Peer to peer, by Write.
      {"50 02 0004 8004 4000", "50 02 0004 8001 4004"},  // By Read, which needs an IRD.
      {"50 02 0004 c004 0004", "50 02 0004 c004 0004"},  // By Send.
  }));
  CHECK(RawInitiator(request).reply == mpa_reply(reply));
}

TEST_CASE("Either end's C bit turns CRC on") {
  QueuePairOptions options = Endpoint::usual_options();
  options.crc = GENERATE(false, true);
  RawInitiator test("10 02 0004 0008 0008", options);
  CHECK(test.reply[16] == (options.crc ? std::byte{0x50} : std::byte{0x10}));
  Data damaged = fpdu(untagged(3, 0, 1, text("call")));
  damaged.back() ^= std::byte{1};
  test.peer.send(damaged);
  if (options.crc) {
    CHECK(test.terminate_cause() == hex("20 02"));
    CHECK(test.ours.inbox.empty());
  } else {
    CHECK(test.ours.receive().message == text("call"));
  }
}

TEST_CASE("A bad MPA Request closes the connection without a Reply") {
  World world("iwarp");
  Endpoint ours(world);
  RawSocket peer(world);
  peer.connect(ours.listen());
  peer.send(GENERATE(text("GET /"), mpa_reply("40 01 0000"), mpa_request("40 03 0000"),
                     mpa_request("40 01 0201"), mpa_request("50 02 0003 000000")));
  CHECK(peer.receive_to_end().empty());
  CHECK(ours.wait_until_closed().kind == ErrorKind::kProtocol);
}

TEST_CASE("The responder sends no FPDU before it has received one") {
  RawInitiator test;
  test.ours.send(text("early"));
  CHECK(test.peer.receive_waiting().empty());
  test.peer.send(fpdu(tagged(0, {0xbad, UINT64_MAX}, {})));  // An empty Write is not checked.
  CHECK(test.peer.receive_fpdu() == untagged(3, 0, 1, text("early")));
}

TEST_CASE("The initiator waits for the Reply, and wakes a peer that missed its first FPDU") {
  World world("iwarp");
  RawSocket peer(world);
  Client client =
      must(Client::connect(peer.listen(), {.loop = &world.loop(), .wait_for_connection = false}));
  client.call(client.prepare(procedure(0)), {});
  CHECK(peer.receive(32) == mpa_request("50 02 000c 0080 0000 f6ab0e18 01010303"));
  CHECK(peer.receive_waiting().empty());

  SECTION("a sound Reply") {
    peer.send(mpa_reply("50 02 0004 0000 0080"));
    CHECK(peer.receive_fpdu().part(0, 18) == untagged(3, 0, 1, {}));
    CHECK(peer.receive_fpdu() == tagged(0, {}, {}));
  }
  SECTION("a peer-to-peer Reply gets an empty Write first, whichever message it names") {
    peer.send(mpa_reply(GENERATE("50 02 0004 8000 8080", "50 02 0004 8000 4080")));
    CHECK(peer.receive_fpdu() == tagged(0, {}, {}));
    CHECK(peer.receive_fpdu().part(0, 18) == untagged(3, 0, 1, {}));
  }
  SECTION("the part of a Reply that came before a reset is not taken for the second try's") {
    const Data reply = mpa_reply("50 02 0004 8000 8080");
    peer.send(reply.part(0, 10));
    world.settle();
    peer.reset();
    CHECK(peer.receive(32) == mpa_request("50 02 000c 8080 8000 f6ab0e18 01010303"));
    peer.send(reply);
    CHECK(peer.receive_fpdu() == tagged(0, {}, {}));
    CHECK(peer.receive_fpdu().part(0, 18) == untagged(3, 0, 1, {}));
  }
  SECTION("a Reply with more ORD than our IRD") {
    peer.send(mpa_reply("50 02 0004 0000 0081"));
    CHECK(peer.receive_fpdu() == untagged(7, 2, 1, hex("2006 0000")));
  }
}

TEST_CASE("A peer that leaves during the MPA exchange gets the same hint, however it leaves") {
  World world("iwarp");
  RawSocket peer(world);
  ClientOptions options{.loop = &world.loop(), .wait_for_connection = false};
  options.wait_out_outages = false;
  Client client = must(Client::connect(peer.listen(), options));
  std::optional<Error> error;
  client.call(client.prepare(procedure(0)),
              [&](const Result<Reply>& reply) { error = error_of(reply); });
  REQUIRE(peer.receive(32).size() == 32);
  if (GENERATE(false, true)) {
    // A reset may be an Intel adapter's, so there is one more try, in peer-to-peer mode.
    peer.reset();
    CHECK(peer.receive(32) == mpa_request("50 02 000c 8080 8000 f6ab0e18 01010303"));
    GENERATE(false, true) ? peer.reset() : peer.shut_down();
  } else {
    peer.shut_down();
  }
  world.run_until([&] { return error.has_value(); });
  CHECK(error->kind == ErrorKind::kUnreachable);
  CHECK(error->message.find("it may be full") != std::string::npos);
}

TEST_CASE(
    "MSNs start at 1 and count messages on each queue, and tagged messages do not interleave") {
  RawInitiator test;
  const Data data = noise(150'000);
  const RemoteAddress source = test.ours.expose(data, Access::kRemoteRead);
  test.ours.send(noise(70'000));
  test.ours.start_read(5, {9, 0x1'0000'0002});
  test.ours.write(data, {8, 0xffff'0000});
  test.ours.send(text("second"), 0x1234);
  test.peer.send(fpdu(read_request(1, 150'000, source)));

  const auto expect_tagged = [&](std::uint32_t opcode, RemoteAddress to) {
    for (std::size_t done = 0; done < data.size(); done += 64512) {
      const std::size_t size = std::min<std::size_t>(64512, data.size() - done);
      REQUIRE(test.peer.receive_fpdu() == tagged(opcode, {to.key, to.offset + done},
                                                 data.part(done, size),
                                                 done + size == data.size()));
    }
  };
  CHECK(test.peer.receive_fpdu() == untagged(3, 0, 1, noise(70'000).part(0, 64512), 0, false));
  CHECK(test.peer.receive_fpdu() == untagged(3, 0, 1, noise(70'000).part(64512), 64512));
  const Data request = test.peer.receive_fpdu();
  CHECK(request.part(0, 18) + request.part(30) == untagged(1, 1, 1, words({5, 9, 1, 2})));
  expect_tagged(0, {8, 0xffff'0000});
  expect_tagged(2, {0x77, 0x1000});
  CHECK(test.peer.receive_fpdu() == untagged(4, 0, 2, text("second"), 0, true, 0x1234));
}

TEST_CASE("FPDUs of up to 65,535 bytes may be split anywhere, and kinds may interleave") {
  RawInitiator test;
  const Data big = noise(65535 - 14);
  const RemoteAddress to = test.ours.expose(Data(big.size() + 3), Access::kRemoteWrite);
  const Data stream = fpdu(untagged(3, 0, 1, text("in t"), 0, false)) +
                      fpdu(tagged(0, to, big, false)) + fpdu(untagged(3, 0, 1, text("wo"), 4)) +
                      fpdu(tagged(0, {to.key, big.size()}, text("end"))) +
                      fpdu(untagged(5, 0, 2, text("!")));
  const std::size_t step = GENERATE(1, 2, 3, 5, 19, 1000);
  for (Bytes rest = stream; !rest.empty();) {
    const bool in_the_middle = rest.size() > 200 && stream.size() - rest.size() > 100;
    test.peer.send(
        take_front(rest, in_the_middle ? std::min<std::size_t>(9001, rest.size() - 200) : step));
    test.loop().progress();
  }
  CHECK(test.ours.receive().message == text("in two"));
  CHECK(test.ours.receive().message == text("!"));
  CHECK(test.ours.exposed(to.key) == big + text("end"));
}

TEST_CASE("Each broken rule gets the Terminate that the RFCs name") {
  QueuePairOptions options = Endpoint::usual_options();
  options.receives = 1;
  RawInitiator test("50 02 0004 0008 0008", options);
  const RemoteAddress readable = test.ours.expose(noise(16), Access::kRemoteRead);
  const RemoteAddress writable = test.ours.expose(noise(16), Access::kRemoteWrite);
  const Data four = text("four");
  const auto with_versions = [](const Data& ulpdu, std::string_view first_two) {
    return hex(first_two) + ulpdu.part(2);
  };
  const std::vector<std::pair<std::vector<Data>, std::string>> cases{
      {{tagged(0, {writable.key + 2, 0}, four)}, "11 00"},
      {{tagged(0, {writable.key, 13}, four)}, "11 01"},
      {{tagged(0, {writable.key, UINT64_MAX - 1}, four)}, "11 03"},
      {{tagged(0, readable, four)}, "01 02"},
      {{with_versions(tagged(0, writable, four), "c2 40")}, "11 04"},
      {{with_versions(untagged(3, 0, 1, four), "42 43")}, "12 06"},
      {{with_versions(untagged(3, 0, 1, four), "41 83")}, "02 05"},
      {{tagged(3, writable, four)}, "02 06"},
      {{tagged(2, writable, four)}, "02 06"},
      {{untagged(8, 0, 1, four)}, "02 06"},
      {{untagged(3, 1, 1, four)}, "02 06"},
      {{untagged(3, 3, 1, four)}, "12 01"},
      {{untagged(3, 0, 1, four), untagged(3, 0, 2, four)}, "12 02"},
      {{untagged(3, 0, 0, four)}, "12 03"},
      {{untagged(3, 0, 1, four, 4)}, "12 04"},
      {{untagged(3, 0, 1, Data(4097))}, "12 05"},
      {{untagged(4, 0, 1, four, 0, true, 0x4242)}, "01 09"},
      {{read_request(1, 4, {readable.key + 2, 0})}, "01 00"},
      {{read_request(1, 17, readable)}, "01 01"},
      {{read_request(1, 4, writable)}, "01 02"},
      {{read_request(1, 4, {readable.key, UINT64_MAX})}, "01 04"},
      {{untagged(1, 1, 1, four)}, "02 07"},
      {{hex("41 43 00")}, "02 07"},
  };
  const std::size_t index = GENERATE_COPY(range<std::size_t>(0, cases.size()));
  CAPTURE(index);
  for (const Data& ulpdu : cases[index].first) test.peer.send(fpdu(ulpdu));
  CHECK(test.terminate_cause() == hex(cases[index].second));
  CHECK(test.ours.exposed(readable.key) == noise(16));
  CHECK(test.ours.exposed(writable.key) == noise(16));
}

TEST_CASE("Only the expected Read Response gets into a sink") {
  RawInitiator test;
  test.peer.send(fpdu(tagged(0, {}, {})));
  const MutableBytes sink = test.ours.start_read(8, {1, 0});
  std::ranges::fill(sink, std::byte{0});
  const std::uint32_t stag = word_at(test.peer.receive_fpdu().part(18), 0);
  const std::vector<std::pair<Data, std::string>> cases{
      {tagged(0, {stag, 0}, noise(8)), "11 00"},
      {tagged(2, {stag + 1, 0}, noise(8)), "11 00"},
      {tagged(2, {stag, 1}, noise(7)), "11 01"},
      {tagged(2, {stag, 0}, noise(9)), "11 01"},
      {tagged(2, {stag, 0}, noise(7)), "02 07"}};
  const auto& [ulpdu, cause] = cases[GENERATE(range(0, 5))];
  test.peer.send(fpdu(ulpdu));
  CHECK(test.terminate_cause() == hex(cause));
  CHECK(Data(sink) == Data(8));
  CHECK(test.ours.completions.empty());
}

TEST_CASE("IRD is enforced, rounded up to a power of two as siw rounds its ORD") {
  RawInitiator test("50 02 0004 0008 0003");
  const RemoteAddress source = test.ours.expose(noise(4), Access::kRemoteRead);
  const auto burst = [&](std::uint32_t first, std::uint32_t count) {
    Data requests;
    for (std::uint32_t i = 0; i < count; ++i)
      requests = requests + fpdu(read_request(first + i, 4, source));
    test.peer.send(requests);
  };
  burst(1, 4);
  for (int i = 0; i < 4; ++i)
    CHECK(test.peer.receive_fpdu() == tagged(2, {0x77, 0x1000}, noise(4)));
  burst(5, 5);
  CHECK(test.terminate_cause() == hex("12 02"));
}

TEST_CASE("A Read beyond ORD blocks the send queue") {
  RawInitiator test("50 02 0004 0001 0000");
  test.peer.send(fpdu(tagged(0, {}, {})));
  test.ours.start_read(4, {1, 0});
  test.ours.start_read(4, {2, 0});
  test.ours.send(text("behind"));
  const std::uint32_t stag = word_at(test.peer.receive_fpdu().part(18), 0);
  CHECK(test.peer.receive_waiting().empty());
  test.peer.send(fpdu(tagged(2, {stag, 0}, noise(4))));
  CHECK(test.peer.receive_fpdu().part(0, 18) == untagged(1, 1, 2, {}));
  CHECK(test.peer.receive_fpdu() == untagged(3, 0, 1, text("behind")));
}

TEST_CASE("Revoking a key in the middle of a transfer closes the connection") {
  RawInitiator test;
  const bool write = GENERATE(false, true);
  const RemoteAddress target = test.ours.expose(Data(write ? 1000 : 32 * kMiB),
                                                write ? Access::kRemoteWrite : Access::kRemoteRead);
  const Data whole =
      fpdu(write ? tagged(0, target, noise(1000)) : read_request(1, 32 * kMiB, target));
  test.peer.send(write ? whole.part(0, 516) : whole);
  test.settle();
  test.ours.post({{Opcode::kInvalidate, {}, target}});
  if (write) test.peer.send(whole.part(516));
  CHECK_THAT(test.ours.wait_until_closed().message, ContainsSubstring("revoked"));
  CHECK(test.ours.exposed(target.key).part(500, 500) == Data(500));
}

TEST_CASE("A peer that asks for markers gets one every 512 bytes") {
  RawInitiator test("d0 02 0004 0008 0008");
  test.peer.send(fpdu(tagged(0, {}, {})));
  test.ours.send(noise(1100));
  const Data plain = fpdu(untagged(3, 0, 1, noise(1100)));
  const Data marked = words({0}) + plain.part(0, 508) + words({508}) + plain.part(508, 508) +
                      words({1020}) + plain.part(1016, 104);
  CHECK(test.peer.receive(marked.size()) == marked);
  CHECK(word_at(test.peer.receive(4), 0) == __builtin_bswap32(slow_crc32c(marked)));
}

TEST_CASE("A Terminate is reported with its raw bytes, since siw swaps them") {
  RawInitiator test;
  test.peer.send(fpdu(untagged(7, 2, 1, hex("2102 0000"))));
  CHECK_THAT(test.ours.wait_until_closed().message, ContainsSubstring("0x2102"));
  CHECK(test.peer.receive_to_end().empty());
}

}  // namespace
}  // namespace rdmarpc::test
