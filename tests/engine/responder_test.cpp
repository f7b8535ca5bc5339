// Our server against a requester that sends and expects exact bytes.
#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using transport::Access;
using transport::RemoteAddress;

Data test_call(std::uint32_t number) { return rpc_call(1, test_program::test_procedure(number)); }
Data read_call(std::uint32_t count) { return test_call(TEST_READ) + words({0, 0, count}); }
Data err_chunk() { return words({1, 1, 128, 4, 2}); }

struct RawClient : Rig {
  explicit RawClient(const std::string& private_data = "f6ab0e18 01000303")
      : Rig({.kind = GENERATE(from_range(providers()))}), peer(*this, hex(private_data)) {
    peer.connect(address);
  }
  Data exchange(const Data& message) {
    peer.send(message);
    return peer.receive().message;
  }
  RemoteAddress readable(const Data& data) { return peer.expose(data, Access::kRemoteRead); }
  RemoteAddress writable(std::size_t size) { return peer.expose(Data(size), Access::kRemoteWrite); }

  Endpoint peer;
};

TEST_CASE("A Read chunk may omit its pad, carry it, or have it in a segment of its own") {
  RawClient test;
  const Data data = noise(10);
  const RemoteAddress at = test.readable(data + hex("eeee"));
  const auto part = [&](std::uint64_t skip, std::uint64_t length) {
    return read_segment(44, segment(at, length, skip));
  };
  for (const Data& reads : {part(0, 10), part(0, 12), part(0, 10) + part(10, 2),
                            part(0, 3) + part(3, 0) + part(3, 2) + part(5, 5)}) {
    CHECK(test.exchange(encode({.reads = reads}) + test_call(TEST_ECHO) + words({10, 5, 6})) ==
          encode({}) + rpc_reply(1) + opaque(data) + words({5, 6}));
  }
}

TEST_CASE("A chunk that contradicts its length word gets GARBAGE_ARGS") {
  RawClient test;
  const Data reads = read_segment(44, segment(test.readable(noise(10)), 10));
  for (const std::uint32_t claimed : {0U, 4U, 9U, 11U, 12U, 0xffffffffU}) {
    CHECK(test.exchange(encode({.reads = reads}) + test_call(TEST_ECHO) + words({claimed, 5, 6})) ==
          encode({}) + rpc_reply(1, 4));
  }
}

TEST_CASE("A position-zero chunk may come with another Read chunk") {
  RawClient test;
  const RemoteAddress rest = test.readable(test_call(TEST_ECHO) + words({7, 5, 6}));
  const Data reads = read_segment(0, segment(rest, 13)) +
                     read_segment(44, segment(test.readable(noise(7)), 7)) +
                     read_segment(0, segment(rest, 39, 13));
  CHECK(test.exchange(encode({.proc = 1, .reads = reads})) ==
        encode({}) + rpc_reply(1) + opaque(noise(7)) + words({5, 6}));
}

TEST_CASE("A Write chunk is used even for one byte, and its pad is neither written nor reported") {
  RawClient test;
  const std::uint32_t size = GENERATE(0, 1, 10, 5001);
  const RemoteAddress at = test.writable(5008);
  const RemoteAddress pad = test.writable(4);
  const auto lengths = [&](std::uint32_t first, std::uint32_t second, std::uint32_t third) {
    return chunk({segment(at, first), segment(at, second, 4096), segment(pad, third)});
  };
  const std::uint32_t first = std::min(size, 4096U);
  CHECK(test.exchange(encode({.writes = lengths(4096, 905, 4)}) + read_call(size)) ==
        encode({.writes = lengths(first, size - first, 0)}) + rpc_reply(1) + words({size, 0}));
  CHECK(test.peer.exposed(at.key) == Data(test_program::make_test_file(size)) + Data(5008 - size));
  CHECK(test.peer.exposed(pad.key) == Data(4));
}

TEST_CASE("Unused chunks come back with zero lengths, and an empty one asks for its item inline") {
  RawClient test;
  const RemoteAddress at{0x1234, 0xfedc'ba98'7654'3210};  // Never touched, and echoed whole.
  const Data offered = chunk({segment(at, 100), segment(at, 200, 100)});
  const Data unused = chunk({segment(at, 0), segment(at, 0, 100)});
  CHECK(test.exchange(encode({.writes = offered + offered, .reply = offered}) + test_call(99)) ==
        encode({.writes = unused + unused, .reply = unused}) + rpc_reply(1, 3));
  CHECK(test.exchange(encode({.writes = chunk({})}) + read_call(5)) ==
        encode({.writes = chunk({})}) + rpc_reply(1) + opaque(test_program::make_test_file(5)) +
            words({0}));
}

TEST_CASE("A reply goes inline only if it fits with the echoed lists") {
  RawClient test("f6ab0e18 01000700");  // Sends 8 KiB, and receives 1 KiB.
  const RemoteAddress at = test.writable(2000);
  const Data call = encode({.reply = chunk({segment(at, 7), segment(at, 1993, 7)})});
  const std::uint32_t most = 1024 - 64 - 24 - 8;
  CHECK(test.exchange(call + read_call(most)).size() == 1024);
  CHECK(test.exchange(call + read_call(most + 1)) ==
        encode({.proc = 1, .reply = chunk({segment(at, 7), segment(at, 957, 7)})}));
  CHECK(test.peer.exposed(at.key).part(0, 964) ==
        rpc_reply(1) + opaque(test_program::make_test_file(most + 1)) + words({0}));
  CHECK(test.exchange(call + read_call(1969)) == err_chunk());
  CHECK(test.exchange(encode({}) + read_call(1000)) == err_chunk());
}

TEST_CASE("A reply invalidates only a call's sole handle, and only if the client allows it") {
  const bool allowed = GENERATE(true, false);
  RawClient test(allowed ? "f6ab0e18 01010303" : "f6ab0e18 01000303");
  const RemoteAddress at = test.writable(8);
  const RemoteAddress shared_pad = test.writable(4);
  test.peer.send(encode({.writes = chunk({segment(at, 5), segment(shared_pad, 4)})}) +
                 read_call(5));
  CHECK_FALSE(test.peer.receive().invalidated);
  const Data one_handle = encode({.writes = chunk({segment(at, 4), segment(at, 4, 4)})});
  test.peer.send(one_handle + read_call(9));
  CHECK_FALSE(test.peer.receive().invalidated);  // Never with an error.
  test.peer.send(one_handle + read_call(5));
  CHECK(test.peer.receive().invalidated.value_or(0) == (allowed ? at.key : 0));
}

TEST_CASE("Bad headers get the RFC's error with a grant, and the connection goes on") {
  RawClient test;
  Client bystander = test.connect();
  const Data null = test_call(TEST_NULL);
  const Data some = segment({1, 0}, 8);
  CHECK(test.exchange(words({1, 2, 9, 0, 0, 0, 0}) + null) == words({1, 2, 128, 4, 1, 1, 1}));
  for (const Data& bad : {
           encode({.proc = 2}) + null,
           encode({.proc = 5}) + null,
           encode({.proc = 1}),
           encode({.proc = 1, .reply = chunk({some})}),
           encode({.proc = 1, .reads = read_segment(4, some)}),
           encode({.reads = read_segment(0, some)}) + null,
           encode({.reads = read_segment(38, some)}) + null,
           encode({.reads = read_segment(44, some)}) + null,
           encode({.reads = read_segment(40, segment({1, 0}, 0xffffffff))}) + null,
           encode({.writes = words({1, 0x10000000})}) + null,
           encode({.reply = words({7})}) + null,
           encode({}) + rpc_call(2, test_program::test_procedure(TEST_NULL)),
           encode({}),
       }) {
    CAPTURE(bad);
    CHECK(test.exchange(bad) == err_chunk());
  }
  // These are dropped, and more often than there are Receives.
  for (int i = 0; i < 50; ++i) {
    for (const Data& ignored :
         {Data(), encode({}).part(0, 27), encode({.proc = 3}), encode({.proc = 4})}) {
      test.peer.send(ignored);
    }
    REQUIRE(test.exchange(encode({.credit = 0}) + null) == encode({}) + rpc_reply(1));
  }
  check_echo(bystander, 100'000);
}

TEST_CASE("A bad key, a stray reply or a flood loses that connection alone") {
  RawClient test;
  test.hold(1);
  const Data data = noise(300'000);
  Data sink(data.size());
  Outcomes outcomes;
  Client bystander = test.connect();
  bystander.call(echo_call(bystander, data, sink), outcomes.collector());
  const Data bad = segment({0xbad, 0}, 8);
  SECTION("Read") {
    test.peer.send(encode({.reads = read_segment(44, bad)}) + test_call(TEST_ECHO) +
                   words({8, 0, 0}));
  }
  SECTION("Write") { test.peer.send(encode({.writes = chunk({bad})}) + read_call(8)); }
  SECTION("reply") { test.peer.send(encode({}) + rpc_reply(1)); }
  SECTION("flood") {
    for (int i = 0; i < 145; ++i) test.peer.send(encode({}) + rpc_call(1, procedure(1)));
  }
  test.peer.wait_until_closed();
  test.run_until(
      [&] { return test.server.statistics().connections == 1 && outcomes.successes() == 1; });
  CHECK(sink == data);
  test.release();
  test.settle();
  CHECK(test.server.statistics().memory_bytes == 0);
}

TEST_CASE("Random damage to a call is answered or costs its connection, and nothing else") {
  Rig rig;
  Client bystander = rig.connect();
  std::mt19937 random(GENERATE(1, 2));
  for (int i = 0; i < 400; ++i) {
    Endpoint peer(rig);
    peer.connect(rig.address);
    const RemoteAddress from = peer.expose(noise(50), Access::kRemoteRead);
    const RemoteAddress to = peer.expose(Data(200), Access::kRemoteWrite);
    Data call = encode({.reads = read_segment(44, segment(from, 21)) +
                                 read_segment(44, segment(from, 29, 21)),
                        .writes = chunk({segment(to, 30), segment(to, 30, 30)}),
                        .reply = chunk({segment(to, 100, 100)})}) +
                test_call(TEST_ECHO) + words({50, 0, 0});
    for (int flips = 0; flips < 2; ++flips) {
      call[16 + random() % (call.size() - 16)] ^= static_cast<std::byte>(1 << random() % 8);
    }
    if (word_at(call, call.size() / 4 - 8) == TEST_DELAY) continue;  // It waits in real time.
    peer.send(call);
    rig.run_until([&] { return peer.closed || !peer.inbox.empty(); });
  }
  check_echo(bystander, 10'000);
  rig.settle();
  CHECK(rig.server.statistics().calls_in_progress == 0);
  CHECK(rig.server.statistics().memory_bytes == 0);
}

TEST_CASE("Each bad RPC header gets its status") {
  RawClient test;
  const Data start = words({1, 0, 2, RDMARPC_TEST, 1, 0});
  const Data none = words({0, 0});
  const auto answer = [&](const Data& call) { return test.exchange(encode({}) + call).part(28); };
  CHECK(answer(words({1, 0, 3, RDMARPC_TEST, 1, 0, 0, 0, 0, 0})) == words({1, 1, 1, 0, 2, 2}));
  CHECK(answer(words({1, 0, 2, RDMARPC_TEST})) == rpc_reply(1, 4));
  CHECK(answer(rpc_call(1, {100227, 3, 0})) == rpc_reply(1, 1));
  CHECK(answer(rpc_call(1, {RDMARPC_TEST, 4, 0})) == rpc_reply(1, 2) + words({1, 1}));
  for (const Data& credential : {words({6, 0}), words({0}) + opaque(Data(401)), words({1, 4, 0}),
                                 words({1}) + opaque(words({0, 0, 0, 0, 17}) + Data(68)),
                                 words({1}) + opaque(words({0}) + opaque(Data(256)) + Data(12))}) {
    CHECK(answer(start + credential + none) == words({1, 1, 1, 1, 1}));
  }
  CHECK(answer(start + none + words({1, 0})) == words({1, 1, 1, 1, 3}));
}

TEST_CASE("A peer that never finishes its handshake is dropped") {
  Rig rig({.kind = "iwarp", .server = {.handshake_timeout = 20ms}});
  RawSocket peer(rig);
  peer.connect(rig.address);
  peer.send(text("MPA ID"));
  CHECK(peer.receive_to_end().empty());
  CHECK_THAT(rig.log.back(), ContainsSubstring("not set up in time"));
}

}  // namespace
}  // namespace rdmarpc::test
