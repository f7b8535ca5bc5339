// Keys that outlast their calls, on the devices that have them; and that nothing changes elsewhere.
#include "daemon/test_program/test_file.h"
#include "proto/rpcrdma/transport_header.h"
#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using transport::RemoteAddress;

/// A server that keeps the keys which it is shown.
struct KeyKeeper {
  explicit KeyKeeper(World& shared)
      : world(shared),
        peer(world, hex("f6ab0e18 01010303")),
        client(must(Client::connect(peer.listen(), {.loop = &world.loop()}))) {}

  [[nodiscard]] bool has_lasting_keys() const {
    return !must(peer.link).capabilities.revokes_in_flight;
  }

  RemoteAddress start_read(MutableBytes sink, transport::Duration timeout = 60s) {
    Call call = client.prepare(procedure(1));
    call.expect_bulk(sink).timeout(timeout);
    client.call(std::move(call), outcomes.collector());
    const Data message = peer.receive_call().message;
    XdrReader in(message);
    REQUIRE(proto::decode_header(in, header) == proto::HeaderCheck::kOk);
    return {header.write_segments.at(0).handle, header.write_segments.at(0).offset};
  }

  void answer() {
    const std::size_t before = outcomes.all.size();
    peer.send(encode({.xid = header.xid}) + rpc_reply(header.xid));
    world.run_until([&] { return outcomes.all.size() > before; });
  }

  void check_refused(RemoteAddress address) {
    peer.write(noise(100), address);
    CHECK(peer.wait_until_closed().kind == ErrorKind::kDisconnected);
  }

  World& world;
  Endpoint peer;
  Outcomes outcomes;
  Client client;
  proto::TransportHeader header;
};

TEST_CASE("A lasting key works between calls, and ends with its Registration", "[device]") {
  World world(GENERATE(from_range(providers())));
  Data memory(20'000);
  KeyKeeper server(world);
  Registration registration = server.client.register_memory(memory, KeyLife::kConnection);
  const RemoteAddress first = server.start_read(MutableBytes(memory).first(5000));
  server.answer();
  if (server.has_lasting_keys()) {
    CHECK(server.start_read(MutableBytes(memory).last(5000)).key == first.key);
    server.peer.write(noise(100), first);
    server.answer();
    REQUIRE(memory.part(0, 100) == noise(100));
    std::ranges::fill(memory, std::byte{0});
    registration = {};
  }
  server.check_refused(first);
  CHECK(memory == Data(20'000));
}

TEST_CASE("Only the client that asked has lasting keys, and only for its memory", "[device]") {
  World world(providers().back());
  Data memory(20'000);
  KeyKeeper trusted(world);
  KeyKeeper other(world);
  const MutableBytes allowed = MutableBytes(memory).first(10'000);
  const Registration plain = trusted.client.register_memory(memory);
  const Registration lasting = trusted.client.register_memory(allowed, KeyLife::kConnection);

  const bool is_other_client = GENERATE(false, true);
  KeyKeeper& server = is_other_client ? other : trusted;
  const RemoteAddress key =
      server.start_read(is_other_client ? allowed : MutableBytes(memory).subspan(5000, 5001));
  server.answer();
  server.check_refused(key);
  CHECK(memory == Data(20'000));
}

TEST_CASE("A client's key works for no other server that it reaches", "[device]") {
  World world(providers().back());
  Endpoint first(world);
  Endpoint second(world);
  Endpoint client(world);
  transport::QueuePairOptions options = Endpoint::usual_options();
  options.ord = 0;
  options.lasting_keys = std::make_shared<transport::LastingKeys>();
  Data memory(5000);
  const transport::LastingKeys::Permit permit(options.lasting_keys, memory);

  client.connect(first.listen(), options);
  const RemoteAddress key =
      must(client.queue_pair->reserve_key(memory, transport::Access::kRemoteWrite));
  client.wait_for(client.post({{.opcode = transport::Opcode::kBind, .remote = key}}));
  const std::unique_ptr<transport::QueuePair> to_first = std::move(client.queue_pair);
  client.link.reset();
  client.connect(second.listen(), options);
  client.send(hex("00"));
  second.receive();

  second.write(noise(100), key);
  second.wait_until_closed();
  CHECK(memory == Data(5000));
}

TEST_CASE("With lasting keys, a call that times out has its memory back first", "[device]") {
  World world(GENERATE(from_range(providers())));
  Data memory(20'000);
  KeyKeeper server(world);
  const Registration registration = server.client.register_memory(memory, KeyLife::kConnection);
  server.start_read(memory);
  server.answer();
  const RemoteAddress key = server.start_read(memory, 2s);
  world.run_until([&] { return server.outcomes.all.size() == 2; });
  CHECK(error_of(server.outcomes.all.back()).kind == ErrorKind::kTimedOut);
  if (server.has_lasting_keys()) {
    // The two ends have one count, in which only the server's queues may be left.
    CHECK(server.client.statistics().pinned_bytes <= must(server.peer.link).pinned_bytes);
  }
  server.check_refused(key);
  CHECK(memory == Data(20'000));
}

TEST_CASE("A lasting key that cannot be made is tried once for each connection") {
  struct Refusing final : transport::LastingKeys::Holder {
    Result<transport::LastingKeys::Key> make_lasting_key(Bytes /*memory*/) override {
      ++tries;
      return Error{ErrorKind::kNoResources, "no room"};
    }
    int tries = 0;
  } connection;
  const auto keys = std::make_shared<transport::LastingKeys>();
  const Data memory(100);
  const transport::LastingKeys::Permit permit(keys, memory);
  CHECK((!keys->key_for(memory, connection) && !keys->key_for(memory, connection)));
  CHECK(connection.tries == 1);
  keys->revoke(connection);
  CHECK(!keys->key_for(memory, connection));
  CHECK(connection.tries == 2);
}

TEST_CASE("A client is warned once if its lasting key is beyond a limit", "[device]") {
  World world(providers().back());
  Data memory(8 * kMiB);
  KeyKeeper server(world);
  std::vector<std::string> warnings;
  server.client.on_warning([&](std::string_view text) { warnings.emplace_back(text); });
  world.context().pinned->set_limit(16 * kMiB);
  const Registration registration = server.client.register_memory(memory, KeyLife::kConnection);
  for (int i = 0; i < 2; ++i) {
    server.start_read(MutableBytes(memory).first(5000));
    server.answer();
  }
  CHECK(server.outcomes.successes() == 2);
  const bool pins_keys = providers().back() == "rdma" && server.has_lasting_keys();
  REQUIRE(warnings.size() == (pins_keys ? 1 : 0));
  if (pins_keys) CHECK_THAT(warnings[0], ContainsSubstring("limit on pinned memory"));
}

void check_reads_register_nothing(std::uint64_t reads) {
  constexpr std::size_t kSize = 8192;
  constexpr std::size_t kDepth = 16;
  Rig rig({.kind = providers().back()});
  Client client = rig.connect();
  const Data file = Bytes(test_program::make_test_file(kSize + TEST_SLACK));
  Data memory(kSize * kDepth);
  const Registration registration = client.register_memory(memory, KeyLife::kConnection);
  std::uint64_t started = 0;
  std::uint64_t right = 0;
  const auto read_a_round = [&] {
    std::size_t ended = 0;
    for (std::size_t slot = 0; slot < kDepth; ++slot) {
      const std::uint64_t offset = started++ % 1000 * 8;
      const MutableBytes sink = MutableBytes(memory).subspan(slot * kSize, kSize);
      rdmarpc_test_1_client(client)
          .test_read({offset, kSize}, sink)
          .then([&, offset, sink](const auto& reply) {
            right +=
                reply && test_program::same_data(sink, Bytes(file).subspan(offset, kSize), true);
            ++ended;
          });
    }
    rig.run_until([&] { return ended == kDepth; });
  };
  read_a_round();
  const std::uint64_t warm = client.statistics().transport.registrations;
  while (started < kDepth + reads) read_a_round();
  CHECK(right == started);
  CHECK(client.statistics().transport.registrations == warm);  // Of both ends, on this one loop.
}

TEST_CASE("With lasting keys, reads make no registration", "[device]") {
  check_reads_register_nothing(64);
}

TEST_CASE("With lasting keys, 10,000 reads make no registration", "[.many_reads]") {
  check_reads_register_nothing(10'000);
}

}  // namespace
}  // namespace rdmarpc::test
