// Each limit, from just below and just past. A script runs these again under a cap on memory.
#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

/// Fails the test unless its scope ends within a second.
class Promptly {
 public:
  explicit Promptly(World& world) : world_(world), start_(world.now()) {}
  ~Promptly() { CHECK(world_.now() - start_ < 1s); }

 private:
  World& world_;
  transport::TimePoint start_;
};

TEST_CASE("Connections are limited, in all and for each address", "[limits]") {
  const bool in_all = GENERATE(true, false);
  Rig rig({.kind = GENERATE(from_range(transports())),
           .server = {.max_connections = in_all ? 5U : 6U,
                      .max_connections_per_address = in_all ? 6U : 5U}});
  std::vector<Client> clients;
  for (int i = 0; i < 5; ++i) must(null_call(clients.emplace_back(rig.connect())));
  {
    const Promptly refusal(rig);
    Result<Client> extra = Client::connect(rig.address, {.loop = &rig.loop()});
    CHECK((!extra || !null_call(*extra)));
  }
  CHECK_THAT(rig.log.back(),
             ContainsSubstring(in_all ? "refused: the server has its limit of 5"
                                      : "refused: that address has its limit of 5"));
  if (!in_all && rig.kind() != "sim") {
    Client stranger =
        must(Client::connect(must(rig.server.listen("tcp://[::1]:0")), {.loop = &rig.loop()}));
    must(null_call(stranger));
  }
  clients.pop_back();
  rig.settle();
  must(null_call(clients.emplace_back(rig.connect())));
}

TEST_CASE("A call may have exactly the largest size", "[limits]") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.server.add(procedure(1), [](Request request) { std::move(request).reply(); });
  Client client = rig.connect();
  const Data data(17 * kMiB - 44 + 1);
  const auto send = [&](std::size_t size) {
    Call call = client.prepare(procedure(1));
    call.args().bulk(Bytes(data).first(size));
    return client.call(std::move(call));
  };
  must(send(data.size() - 1));
  const Promptly refusal(rig);
  const Error error = error_of(send(data.size()));
  CHECK_THAT(rig.kind() == "tcp" ? rig.log.back() : error.message,
             ContainsSubstring(rig.kind() == "tcp" ? "17825792" : "ERR_CHUNK"));
}

TEST_CASE("Segments, Write chunks and claimed lengths are limited", "[limits]") {
  Rig rig({.kind = GENERATE(from_range(providers())), .query = "?inline=65536"});
  Endpoint peer(rig, hex("f6ab0e18 01003f3f"));
  peer.connect(rig.address, {.send_slots = 8, .receives = 8, .receive_bytes = 65536, .ird = 8});
  const auto works = [&](const Header& header) {
    const Promptly answer(rig);
    peer.send(encode(header) + rpc_call(1, test_program::test_procedure(TEST_NULL)));
    return peer.receive().message != words({1, 1, 128, 4, 2});
  };
  const Data part = segment({7, 0}, 8);
  const auto chunks = [&](int count) {
    Data list;
    while (count-- > 0) list = list + chunk({part});
    return list;
  };
  CHECK(works({.writes = chunk(std::vector(1024, part))}));
  CHECK_FALSE(works({.writes = chunk(std::vector(1025, part))}));
  CHECK_FALSE(works({.writes = words({1, UINT32_MAX})}));
  CHECK(works({.writes = chunks(64)}));
  CHECK_FALSE(works({.writes = chunks(65)}));
  CHECK_FALSE(works({.reads = read_segment(40, segment({7, 0}, UINT32_MAX))}));
  CHECK(works({.reply = chunk(std::vector(1000, segment({7, 0}, UINT32_MAX)))}));
}

TEST_CASE("Queued calls are limited by the Receives: the credits, eight, and the reverse credits",
          "[limits]") {
  const std::uint32_t reverse_credits = GENERATE(0, 8);
  const std::uint32_t most = 128 + 8 + reverse_credits;
  Rig rig(
      {.kind = GENERATE(from_range(providers())), .server = {.reverse_credits = reverse_credits}});
  rig.hold(1);
  Endpoint peer(rig);
  peer.connect(rig.address);
  for (std::uint32_t xid = 1; xid <= most; ++xid)
    peer.send(encode({.xid = xid}) + rpc_call(xid, procedure(1)));
  rig.run_until([&] { return rig.held.size() == most; });
  const Promptly refusal(rig);
  peer.send(encode({.xid = most + 1}) + rpc_call(most + 1, procedure(1)));
  peer.wait_until_closed();
  CHECK(rig.held.size() == most);
}

TEST_CASE("A peer that queues more than its share of calls loses its connection, and only it",
          "[limits]") {
  Rig rig({.server = {.credits = 4096, .memory_bytes = 16 * kMiB}});
  rig.hold(1);
  Client modest = rig.connect();
  Client greedy = rig.connect("", {.credits = 4096});
  must(null_call(greedy));
  const Data data(3000);
  const auto queue = [&](int count) {
    for (int i = 0; i < count; ++i) {
      Call call = greedy.prepare(procedure(1));
      call.args().fixed(data);
      greedy.call(std::move(call), {});
    }
    rig.settle();
  };
  queue(450);
  CHECK(rig.server.statistics().connections == 2);
  must(null_call(modest));
  CHECK(modest.statistics().credits < 100);
  queue(10);
  CHECK_THAT(rig.log.back(), ContainsSubstring("more than its share"));
  check_echo(modest, 100'000);
  CHECK(modest.statistics().connections_made == 1);
}

TEST_CASE("1,000 connections, 100 of them stalled, stay in the budget while the others work") {
  Rig rig;
  const Data data = noise(kMiB);
  std::vector<Client> clients;
  for (int i = 0; i < 1000; ++i) must(null_call(clients.emplace_back(rig.connect())));
  rig.network().hold_read_responses(true);
  for (int i = 0; i < 1600; ++i) clients[i % 100].call(echo_call(clients[i % 100], data, {}), {});
  rig.settle();
  const transport::TimePoint start = rig.now();
  for (int i = 100; i < 1000; ++i) {
    Data sink(kMiB);
    must(clients[i].call(echo_call(clients[i], Bytes(data).first(100), sink)));
    const ServerStatistics now = rig.server.statistics();
    REQUIRE(now.memory_bytes + now.inline_bytes <= ServerOptions().memory_bytes);
  }
  CHECK(rig.now() - start < 100ms);  // None has waited for a stalled peer to be dropped.
  CHECK(rig.server.statistics().memory_bytes > 100 * kMiB);
  CHECK(clients.back().statistics().credits == 16);
}

TEST_CASE("One address, with any number of connections, leaves memory for another", "[limits]") {
  Rig rig({.kind = "tcp", .server = {.memory_bytes = 32 * kMiB}});
  std::deque<RawSocket> greedy;
  for (int i = 0; i < 200; ++i) {
    greedy.emplace_back(rig).connect(rig.address);
    greedy.back().send(words({0x8010'0000}));
  }
  rig.settle();
  CHECK(rig.context().pool->mapped_bytes() < 40 * kMiB);
  const std::string other = must(rig.server.listen("tcp://[::1]:0"));
  Client client = must(Client::connect(other, {.loop = &rig.loop(), .connections = 4}));
  const Data data = noise(kMiB);
  Data sink(kMiB);
  Outcomes outcomes;
  const Promptly service(rig);
  for (int i = 0; i < 12; ++i) client.call(echo_call(client, data, sink), outcomes.collector());
  rig.run_until([&] { return outcomes.successes() == 12; });
}

TEST_CASE("A flood of bad peers makes few log messages, and the rest are counted") {
  Rig rig({.server = {.max_connections = 0}});
  for (int i = 0; i < 500; ++i) error_of(Client::connect(rig.address, {.loop = &rig.loop()}));
  CHECK(rig.log.size() == 20);
  rig.run_for(10s);
  CHECK(rig.log.back() == "480 more messages of this level were left out");
  CHECK(rig.server.statistics().connections_refused == 500);
}

}  // namespace
}  // namespace rdmarpc::test
