#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

/// Procedure 1 is cached, and answers with the number of its runs.
struct CachingRig : Rig {
  explicit CachingRig(RigOptions options = {}) : Rig(std::move(options)) {
    for (const std::uint32_t number : {1, 2}) {
      server.add(procedure(number), [this](Request request) {
        request.results().u32(++runs);
        request.results().bulk(result);
        if (holds) return held.push_back(std::move(request));
        std::move(request).reply();
      });
      server.configure(procedure(number), {.cache_replies = true});
    }
  }

  /// On a connection of its own. Returns the run whose reply came.
  std::uint32_t ask(std::uint32_t xid, std::uint32_t argument = 0, const AuthSys& who = {},
                    std::uint32_t number = 1) {
    Client client = connect();
    client.set_next_xid(xid);
    Call call = client.prepare(procedure(number), who);
    call.args().u32(argument);
    const Reply reply = must(client.call(std::move(call.max_results(result.size() + 16))));
    return reply.results().u32();
  }

  Data result = noise(5001);
  std::uint32_t runs = 0;
  bool holds = false;
};

TEST_CASE("A lost reply is sent again into the new call's chunks, and the call runs once",
          "[device]") {
  CachingRig rig({.kind = GENERATE(from_range(providers()))});
  const Data call = rpc_call(1, procedure(1));
  {
    Endpoint first(rig);
    first.connect(rig.address);
    const auto room = first.expose(Data(6000), transport::Access::kRemoteWrite);
    first.send(encode({.writes = chunk({segment(room, 6000)})}) + call);
    first.receive();
  }
  const Data original = std::exchange(rig.result, noise(5001, 2));
  Endpoint second(rig);
  second.connect(rig.address);
  const auto room = second.expose(Data(7000), transport::Access::kRemoteWrite);
  second.send(encode({.writes = chunk({segment(room, 1000), segment(room, 6000, 1000)})}) + call);
  CHECK(second.receive().message ==
        encode({.writes = chunk({segment(room, 1000), segment(room, 4001, 1000)})}) + rpc_reply(1) +
            words({1, 5001}));
  CHECK(second.exposed(room.key) == original + Data(1999));

  // And with another kind of chunk.
  second.send(encode({.reply = chunk({segment(room, 7000)})}) + call);
  second.receive();
  CHECK(second.exposed(room.key).part(0, 5036) == rpc_reply(1) + words({1}) + opaque(original));
  CHECK(rig.runs == 1);
}

TEST_CASE("The cache matches on XID, procedure, credentials and arguments, and not on the port") {
  CachingRig rig({.kind = GENERATE(from_range(transports()))});
  CHECK(rig.ask(7) == 1);
  CHECK(rig.ask(7) == 1);
  CHECK(rig.ask(7, 0, {.stamp = 99}) == 1);
  CHECK(rig.ask(8) == 2);
  CHECK(rig.ask(7, 1) == 3);
  CHECK(rig.ask(7, 0, {.uid = 5}) == 4);
  CHECK(rig.ask(7, 0, {.gids = {5}}) == 5);
  CHECK(rig.ask(7, 0, {}, 2) == 6);
  CHECK(rig.server.statistics().reply_cache_hits == 2);
}

TEST_CASE("Another address has its own replies, which a busy one cannot push out") {
  CachingRig rig({.kind = "tcp", .server = {.memory_bytes = 8 * 60'000}});
  const std::string busy = rig.address;
  const std::string quiet = rig.address = must(rig.server.listen("tcp://[::1]:0"));
  CHECK(rig.ask(1) == 1);
  rig.address = busy;
  for (std::uint32_t xid = 1; xid <= 40; ++xid) {
    REQUIRE(rig.ask(xid) == xid + 1);
    REQUIRE(rig.server.statistics().reply_cache_bytes <= 60'000);
  }
  CHECK(rig.ask(35) == 36);
  CHECK(rig.ask(1) == 42);
  rig.address = quiet;
  CHECK(rig.ask(1) == 1);
}

TEST_CASE("An answer that says 'not run' is not cached, and only a new call is turned away early") {
  Rig rig;
  std::uint32_t runs = 0;
  bool is_busy = false;
  rig.server.add(procedure(1), [&](Request request) {
    if (++runs == 1) request.count_as_not_run();
    request.results().u32(runs);
    std::move(request).reply();
  });
  rig.server.configure(
      procedure(1), {.cache_replies = true,
                     .turn_away = [&](const sockaddr& /*peer*/, XdrReader args, Encoder& results) {
                       results.u32(args.u32());
                       return is_busy;
                     }});
  const Data data = noise(100'000);
  const auto ask = [&](std::uint32_t xid) {
    Client client = rig.connect();
    client.set_next_xid(xid);
    Call call = client.prepare(procedure(1));
    call.args().u32(99);
    call.args().bulk(data);
    const Reply reply = must(client.call(std::move(call)));
    return reply.results().u32();
  };
  CHECK(ask(7) == 1);
  CHECK(ask(7) == 2);
  is_busy = true;
  CHECK((ask(7) == 2 && ask(20) == 99));
  is_busy = false;
  CHECK(ask(20) == 3);
}

TEST_CASE("A cached reply is kept for its time, and then forgotten") {
  CachingRig rig({.server = {.reply_cache_time = 80s}});
  CHECK(rig.ask(1) == 1);
  rig.run_for(79s);
  CHECK(rig.ask(1) == 1);
  rig.run_for(12s);
  CHECK(rig.server.statistics().reply_cache_bytes == 0);
  CHECK(rig.ask(1) == 2);
}

TEST_CASE("A call that meets its original still running waits for that result") {
  CachingRig rig;
  rig.holds = true;
  Client client = rig.connect();
  Data sink(5001);
  Outcomes outcomes;
  client.call(std::move(client.prepare(procedure(1)).expect_bulk(sink).resendable()),
              outcomes.collector());
  for (int i = 0; i < 5; ++i) {
    rig.run_for(2s);
    rig.network().cut();
  }
  rig.run_for(2s);
  CHECK(client.statistics().resends == 5);
  CHECK(outcomes.all.empty());
  rig.release();
  rig.settle();
  CHECK(outcomes.successes() == 1);
  CHECK(sink == rig.result);
  CHECK(rig.runs == 1);
}

}  // namespace
}  // namespace rdmarpc::test
