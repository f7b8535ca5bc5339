// What every provider promises. Tests tagged [device] also run on rxe and siw, and as each profile.
#include "tests/profiles/adapter.h"
#include "tests/support/endpoint.h"

namespace rdmarpc::test {
namespace {

using namespace transport;

struct Pair : World {
  explicit Pair(const std::string& kind,
                const QueuePairOptions& client_options = Endpoint::usual_options(),
                const QueuePairOptions& server_options = Endpoint::usual_options())
      : World(kind) {
    client.connect(server.listen(server_options), client_options);
    client.send(text("hello"));  // On iWARP, the end that connects speaks first.
    REQUIRE(server.receive().message == text("hello"));
  }

  Endpoint server{*this, text("from the server")};
  Endpoint client{*this, text("from the client")};
};

std::string any_provider() { return GENERATE(from_range(providers())); }

TEST_CASE("Private data crosses, and depths are negotiated down", "[device]") {
  QueuePairOptions client = Endpoint::usual_options();
  QueuePairOptions server = Endpoint::usual_options();
  // The client has the lower values: as responder, siw would raise its IRD to the client's ORD.
  client.ird = 4, client.ord = 2, server.ird = 16, server.ord = 8;
  const Pair pair(any_provider(), client, server);
  const Link at_client = must(pair.client.link);
  const Link at_server = must(pair.server.link);
  CHECK(Data(at_client.peer_private_data).part(0, 15) == text("from the server"));
  CHECK(Data(at_server.peer_private_data).part(0, 15) == text("from the client"));
  CHECK(std::pair(at_client.ird, at_client.ord) == std::pair(4U, 2U));
  // irdma's driver does not pass on the client's ORD, and erdma's passes on neither depth.
  std::pair expected(2U, 4U);
  if (profiles::plays(profiles::Depths::kDictated)) expected = {16, 4};
  if (profiles::plays(profiles::Depths::kUnspoken)) expected = {16, 8};
  CHECK(std::pair(at_server.ird, at_server.ord) == expected);
}

TEST_CASE("A closed port is reported as refused", "[device]") {
  World world(any_provider());
  Endpoint server(world);
  Endpoint client(world);
  const std::string url = server.listen();
  server.stop_listening();
  client.connect(url);
  CHECK(must(client.closed).kind == ErrorKind::kUnreachable);
  CHECK_THAT(must(client.closed).message, ContainsSubstring("refused"));
}

TEST_CASE("Sends arrive whole and in order, and each completes once", "[device]") {
  Pair pair(any_provider());
  const std::vector<std::size_t> sizes{0, 1, 2, 3, 64, 65, 192, 193, 1024, 1025, 4095, 4096};
  for (int round = 0; round < 10; ++round) {
    for (const std::size_t size : sizes) pair.server.send(noise(size, round));
    for (const std::size_t size : sizes)
      REQUIRE(pair.client.receive().message == noise(size, round));
  }
  pair.server.wait_for(120);
  CHECK(pair.server.completions.size() == 120);
  CHECK(std::ranges::is_sorted(pair.server.completions));
}

TEST_CASE("Writes are in place when the Send behind them arrives", "[device]") {
  Pair pair(any_provider());
  const Data data = noise(300'001);
  const RemoteAddress to = pair.client.expose(Data(data.size() + 2), Access::kRemoteWrite);
  const Bytes source = pair.server.keep(data);
  pair.server.post({{Opcode::kWrite, source.subspan(7), {to.key, to.offset + 8}},
                    {Opcode::kWrite, source.first(7), {to.key, to.offset + 1}},
                    {Opcode::kSend, source.first(1)}});
  pair.client.receive();
  CHECK(pair.client.exposed(to.key) == Data(1) + data + Data(1));
  pair.settle();
  CHECK(pair.server.completions.size() == 1);
}

TEST_CASE("Memory may be reused as soon as its chain completes", "[device]") {
  Pair pair(any_provider());
  constexpr std::size_t kSize = 65536;
  const RemoteAddress to = pair.client.expose(Data(16 * kSize), Access::kRemoteWrite);
  const Buffer source = pair.context().pool->take(kSize);
  Data expected;
  for (std::uint32_t i = 0; i < 16; ++i) {
    expected = expected + noise(kSize, i);
    copy_bytes(noise(kSize, i), source.bytes());
    pair.server.wait_for(
        pair.server.post({{Opcode::kWrite, source.bytes(), {to.key, to.offset + i * kSize}},
                          {Opcode::kSend, source.bytes().first(1)}}));
  }
  for (int i = 0; i < 16; ++i) pair.client.receive();
  CHECK(pair.client.exposed(to.key) == expected);
}

TEST_CASE("Reads beyond ORD wait their turn, and bring the right bytes", "[device]") {
  Pair pair(any_provider());
  const Data data = noise(200'000);
  const RemoteAddress from = pair.client.expose(data, Access::kRemoteRead);
  std::array<MutableBytes, 30> sinks;
  for (std::size_t i = 0; i < 30; ++i) {
    sinks[i] = pair.server.start_read(1 + i * 6001, {from.key, from.offset + i});
  }
  pair.server.wait_for(30);
  CHECK(std::ranges::is_sorted(pair.server.completions));
  for (std::size_t i = 0; i < 30; ++i) REQUIRE(Data(sinks[i]) == data.part(i, 1 + i * 6001));
}

TEST_CASE("Bulk data in both directions at once does not deadlock", "[device]") {
  Pair pair(any_provider());
  const Data data = noise(pair.kind() == "iwarp" ? 24 * kMiB : kMiB);
  const RemoteAddress at_client = pair.client.expose(Data(data.size()), Access::kRemoteWrite);
  const RemoteAddress at_server = pair.server.expose(Data(data.size()), Access::kRemoteWrite);
  pair.server.write(data, at_client);
  pair.client.write(data, at_server);
  pair.server.send(text("done"));
  pair.client.send(text("done"));
  pair.client.receive();
  pair.server.receive();
  CHECK(std::memcmp(pair.client.exposed(at_client.key).data(), data.data(), data.size()) == 0);
  CHECK(std::memcmp(pair.server.exposed(at_server.key).data(), data.data(), data.size()) == 0);
}

TEST_CASE("Keys can be bound and revoked over and over", "[device]") {
  Pair pair(any_provider());
  const bool remotely =
      GENERATE(false, true) && must(pair.client.link).capabilities.accepts_invalidate;
  for (int i = 0; i < profiles::rounds(300, 20); ++i) {
    const RemoteAddress from = pair.client.expose(noise(100, i), Access::kRemoteRead);
    REQUIRE(pair.server.read(100, from) == noise(100, i));
    pair.server.send(text("done"), remotely ? std::optional(from.key) : std::nullopt);
    REQUIRE(pair.client.receive().invalidated.value_or(0) == (remotely ? from.key : 0));
    if (!remotely) pair.client.wait_for(pair.client.post({{Opcode::kInvalidate, {}, from}}));
    pair.client.queue_pair->release_key(from.key);
  }
}

TEST_CASE("A forbidden access ends the connection and touches nothing", "[device]") {
  Pair pair(any_provider());
  const bool write = GENERATE(false, true);
  const std::string wrong =
      GENERATE("revoked", "revoked remotely", "key", "rights", "past", "before");
  CAPTURE(pair.kind(), write, wrong);
  const Data secret = noise(64);
  RemoteAddress target = pair.client.expose(
      secret, write == (wrong == "rights") ? Access::kRemoteRead : Access::kRemoteWrite);
  const std::uint32_t key = target.key;
  if (wrong == "revoked remotely" && must(pair.client.link).capabilities.accepts_invalidate) {
    pair.server.send(text("done"), key);
    pair.client.receive();
  } else if (wrong.starts_with("revoked")) {
    pair.client.wait_for(pair.client.post({{Opcode::kInvalidate, {}, target}}));
  }
  if (wrong == "key") target.key ^= 0x10'0000;
  if (wrong == "past") ++target.offset;
  if (wrong == "before") --target.offset;

  MutableBytes sink;
  if (write) {
    pair.server.write(Data(64), target);
  } else {
    sink = pair.server.start_read(64, target);
  }
  pair.server.wait_until_closed();
  pair.client.wait_until_closed();
  CHECK(pair.client.exposed(key) == secret);
  CHECK(Data(sink) != secret);
}

TEST_CASE("A Send without a Receive that fits it is fatal", "[device]") {
  QueuePairOptions client = Endpoint::usual_options();
  client.receives = 2;
  Pair pair(any_provider(), client);
  const bool too_large = GENERATE(false, true);
  for (int i = 0; i < 3; ++i) pair.server.send(noise(too_large ? 4097 : 8));
  pair.server.wait_until_closed();
  pair.client.wait_until_closed();
  CHECK(pair.client.inbox.size() <= (too_large ? 0 : 2));
}

TEST_CASE("Closing in mid-transfer reaches both ends, and nothing moves afterwards", "[device]") {
  Pair pair(any_provider());
  const RemoteAddress to = pair.client.expose(Data(kMiB), Access::kRemoteWrite);
  const Bytes source = pair.server.keep(noise(kMiB));
  for (int i = 0; i < 32; ++i) pair.server.post({{Opcode::kWrite, source, to}});
  pair.loop().progress();
  pair.client.queue_pair->close({ErrorKind::kCancelled, "first"});
  pair.client.queue_pair->close({ErrorKind::kCancelled, "second"});
  CHECK_FALSE(pair.client.closed);
  CHECK(pair.client.wait_until_closed().message == "first");
  const Data at_close = pair.client.exposed(to.key);
  CHECK(pair.server.wait_until_closed().kind == ErrorKind::kDisconnected);
  CHECK(pair.client.exposed(to.key) == at_close);
}

TEST_CASE("The simulator completes in posting order, and takes time to revoke") {
  Pair pair("sim");
  const RemoteAddress from = pair.client.expose(noise(8), Access::kRemoteRead);
  pair.network().hold_read_responses(true);
  pair.server.start_read(8, from);
  pair.server.send(text("overtakes"));
  pair.client.receive();
  pair.settle();
  CHECK(pair.server.completions.empty());
  pair.network().hold_read_responses(false);
  pair.settle();
  CHECK(pair.server.completions == std::vector<WorkId>{1, 2});

  const TimePoint start = pair.now();
  pair.client.wait_for(pair.client.post({{Opcode::kInvalidate, {}, from}}));
  CHECK(pair.now() - start == pair.network().options.revocation_time);
}

TEST_CASE("The simulator places a Write only by the Send that follows") {
  Pair pair("sim");
  const RemoteAddress to = pair.client.expose(Data(4096), Access::kRemoteWrite);
  for (std::size_t i = 0; i < 8; ++i) pair.server.write(noise(512), {to.key, to.offset + i * 512});
  pair.settle();
  const auto missing = [&] {
    return std::ranges::count(pair.client.exposed(to.key), std::byte{0});
  };
  CHECK((missing() > 0 && missing() < 4096));
  pair.server.send(text("now"));
  pair.client.receive();
  CHECK(missing() == 0);
}

}  // namespace
}  // namespace rdmarpc::test
