// Credits, send-queue slots, buffer memory and round trips.
#include "cli/load.h"
#include "daemon/test_program/test_file.h"
#include "tests/profiles/adapter.h"
#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

void call_many(Client& client, int count, Outcomes& outcomes, transport::Duration timeout = 30s) {
  for (int i = 0; i < count; ++i) {
    Call call = client.prepare(procedure(1));
    call.timeout(timeout);
    client.call(std::move(call), outcomes.collector());
  }
}

cli::LoadResult run_mix(Rig& rig, cli::Load& load, std::uint64_t calls) {
  cli::LoadResult result = load.run({.calls = calls, .check_all = true});
  if (result.error) FAIL(result.error->message);
  REQUIRE_FALSE(result.wrong_data);
  REQUIRE(result.latencies.count() == calls);
  if (rig.kind() == "sim") REQUIRE(rig.network().faults.empty());
  return result;
}

cli::Load mix(Rig& rig, Client& client) {
  return {rig.loop(),     client,         cli::Op::kMix,
          cli::kMixBytes, cli::kMixDepth, [&rig] { return rig.now(); }};
}

TEST_CASE("One call goes until the first reply, then the grant, and the rest wait",
          "[device][waits]") {
  Rig rig({.kind = GENERATE(from_range(providers()))});
  rig.hold(0);  // Before any other procedure, the client would ask for its grant.
  Outcomes outcomes;
  Client client = rig.connect("?credits=1000");
  for (int i = 0; i < 300; ++i) client.call(client.prepare(procedure(0)), outcomes.collector());
  for (const std::size_t window : {1, 128, 128, 43}) {
    rig.run_until([&] { return rig.held.size() >= window; });
    rig.settle();
    REQUIRE(rig.held.size() == window);
    rig.release();
  }
  rig.run_until([&] { return outcomes.successes() == 300; });
}

TEST_CASE("32 slow calls overlap, and their replies come in any order", "[device]") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.hold(1);
  std::vector<std::uint32_t> order;
  Client client = rig.connect();
  must(null_call(client));
  for (std::uint32_t i = 0; i < 32; ++i) {
    Call call = client.prepare(procedure(1));
    call.args().u32(i);
    client.call(std::move(call), [&order, i](const Result<Reply>& reply) {
      order.push_back(reply && reply->results().u32() == i ? i : 999);
    });
  }
  rig.run_until([&] { return rig.held.size() == 32; });
  std::ranges::reverse(rig.held);
  for (Request& request : rig.held) request.results().u32(request.args().u32());
  rig.release();
  rig.run_until([&] { return order.size() == 32; });
  for (std::uint32_t i = 0; i < 32; ++i) CHECK(order[i] == 31 - i);
}

TEST_CASE("A grant can shrink under calls that are on their way, and grow again") {
  Rig rig({.server = {.credits = 16}});
  rig.hold(1);
  Outcomes outcomes;
  Client client = rig.connect();
  must(null_call(client));
  rig.server.limit_credits(2);
  call_many(client, 40, outcomes);
  rig.settle();
  REQUIRE(rig.held.size() == 16);
  std::move(rig.held.back()).reply();
  rig.held.pop_back();
  rig.settle();
  CHECK(rig.held.size() == 15);  // The window is overdrawn.
  rig.release();
  rig.settle();
  CHECK(rig.held.size() == 2);
  rig.server.limit_credits(1000);
  rig.release();
  rig.settle();
  CHECK(rig.held.size() == 16);  // Never more than the Receives.
  CHECK(rig.network().faults.empty());
}

TEST_CASE("512 calls on 8 credits wait locally, and their deadlines still fire", "[device]") {
  Rig rig({.kind = GENERATE(from_range(providers())), .server = {.credits = 8}});
  rig.hold(1);
  Outcomes patient;
  Outcomes hasty;
  Client client = rig.connect();
  must(null_call(client));
  call_many(client, 412, patient);
  call_many(client, 100, hasty, 20ms);
  rig.run_until([&] { return hasty.all.size() == 100 && rig.held.size() == 8; });
  for (const Result<Reply>& outcome : hasty.all) {
    CHECK((error_of(outcome).kind == ErrorKind::kTimedOut && !outcome.error().may_have_run));
  }
  CHECK(client.statistics().calls_waiting == 404);
  rig.run_until([&] {
    REQUIRE(rig.held.size() <= 8);
    rig.release();
    return patient.all.size() == 412;
  });
  CHECK(patient.successes() == 412);
  CHECK(client.statistics().connections_made == 1);
}

TEST_CASE("Send completions that lag behind replies do not overflow a tiny send queue") {
  const std::uint32_t slots = GENERATE(1, 2, 3, 16);
  Rig rig({.sim = {.seed = slots, .completion_delay = 200us, .max_send_slots = slots}});
  Client client = rig.connect(GENERATE("?segment=4096", "?segment=4096&invalidate=off"));
  cli::Load load = mix(rig, client);
  run_mix(rig, load, 300);
}

TEST_CASE("The smallest legal resources carry the mixed load", "[device]") {
  Rig rig({.kind = GENERATE(from_range(providers())),
           .server = {.credits = 1, .memory_bytes = 1},
           .sim = {.max_send_slots = 1}});
  Client client = rig.connect("?segment=4096&ird=1&inline=1024");
  cli::Load load = mix(rig, client);
  run_mix(rig, load, profiles::rounds(100, 20));
}

TEST_CASE("Thousands of mixed calls have the right bytes", "[device]") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  Client client = rig.connect(GENERATE("?segment=4096&ird=4", "?invalidate=off"));
  cli::Load load = mix(rig, client);
  run_mix(rig, load, profiles::rounds(2000, 100));
}

TEST_CASE("Writes that exhaust the memory budget all finish, and NULL answers meanwhile") {
  Rig rig({.kind = GENERATE(from_range(providers())), .server = {.memory_bytes = kMiB / 5 * 8}});
  rig.hold(1);
  const Data data = noise(200'000);
  Outcomes outcomes;
  std::vector<Client> clients;
  for (int i = 0; i < 8; ++i) {
    Client& client = clients.emplace_back(rig.connect());
    must(null_call(client));
    for (int j = 0; j < 4; ++j) {
      Call call = client.prepare(procedure(1));
      call.args().bulk(data);
      client.call(std::move(call), outcomes.collector());
    }
  }
  rig.run_until([&] { return rig.held.size() == 4; });
  for (Client& client : clients) must(null_call(client));
  CHECK(rig.held.size() == 4);
  CHECK(rig.server.statistics().calls_in_progress >= 32);

  // The clients have nothing more to send, so only returned memory can wake the others.
  rig.run_until([&] {
    REQUIRE(rig.server.statistics().memory_bytes <= kMiB);
    for (Request& request : rig.held) REQUIRE(Data(request.args().opaque(kMiB)) == data);
    rig.release();
    return outcomes.successes() == 32;
  });
  rig.settle();
  CHECK(rig.server.statistics().memory_bytes == 0);
}

TEST_CASE("Writes that fill a connection's share of memory do not hold up its reads") {
  Rig rig({.server = {.memory_bytes = 8 * kMiB}});
  const Data data = noise(400'000);
  Data sink(32768);
  Client client = rig.connect();
  must(null_call(client));
  rig.network().hold_read_responses(true);
  for (int i = 0; i < 30; ++i) client.call(echo_call(client, data, {}), {});
  const Reply reply = must(client.call(echo_call(client, Bytes(data).first(100), sink)));
  CHECK(reply.results().bulk() == 100);
}

TEST_CASE("Stalled peers that hold all the memory are dropped when others need it") {
  Rig rig({.server = {.memory_bytes = kMiB}});
  const Data data = noise(100);
  const Data all = noise(kMiB);
  Data sink(32768);
  Outcomes outcomes;
  Client stalled = rig.connect("", {.call_timeout = 1h});
  Client other = rig.connect();
  rig.network().hold_read_responses(true);
  stalled.call(echo_call(stalled, all, {}), outcomes.collector());
  rig.run_for(20s);
  CHECK(outcomes.all.empty());  // It harms nobody yet.
  must(other.call(echo_call(other, data, sink)));
  CHECK(error_of(outcomes.all.at(0)).kind == ErrorKind::kDisconnected);
  CHECK_THAT(rig.log.back(), ContainsSubstring("holds memory that others need"));
}

TEST_CASE("A call that waits its turn does not hold the memory that an earlier one needs") {
  Rig rig({.kind = "iwarp", .server = {.memory_bytes = 4 * kMiB}});
  rig.server.add(
      procedure(1), [](Request request) { std::move(request).reply(); }, RunOn::kInOrder);
  const Data data = noise(3'500'000);
  Outcomes outcomes;
  Client client = rig.connect();
  must(null_call(client));
  for (const std::size_t size : {kMiB, data.size(), std::size_t{0}}) {
    Call call = client.prepare(procedure(1));
    call.args().bulk(Bytes(data).first(size));
    if (size == 0) call.max_results(kMiB);
    client.call(std::move(call), outcomes.collector());
  }
  rig.run_until([&] { return outcomes.all.size() == 3; });
  CHECK(outcomes.successes() == 3);
}

TEST_CASE("Only calls to a kInOrder handler wait for an earlier call's data") {
  Rig rig({.server = {.memory_bytes = 8 * kMiB}});
  rig.server.add(
      procedure(1), [](Request request) { std::move(request).reply(); }, RunOn::kInOrder);
  const Data data = noise(kMiB);  // More than a connection's share, so the second call waits.
  Data sink(65536);
  Outcomes ordered;
  Client client = rig.connect();
  must(null_call(client));
  rig.network().hold_read_responses(true);
  for (const std::size_t size : {data.size(), data.size(), std::size_t{0}}) {
    Call call = client.prepare(procedure(1));
    call.args().bulk(Bytes(data).first(size));
    client.call(std::move(call), ordered.collector());
  }
  Call read = client.prepare(test_program::test_procedure(TEST_READ));
  read.args().u64(0);
  read.args().u32(sink.size());
  read.expect_bulk(sink).timeout(1s);
  must(client.call(std::move(read)));
  CHECK(ordered.all.empty());
  rig.network().hold_read_responses(false);
  for (int i = 0; i < 30'000 && ordered.all.size() < 3; ++i) {
    usleep(1000);  // The handler's thread runs in real time.
    rig.run_for(100us);
  }
  CHECK(ordered.successes() == 3);
}

TEST_CASE("A call that outlives its connection holds memory only for its arguments") {
  Rig rig;
  rig.hold(1);
  Client client = rig.connect();
  Call call = client.prepare(procedure(1));
  call.max_results(16 * kMiB);
  client.call(std::move(call), {});
  rig.settle();
  CHECK(rig.server.statistics().memory_bytes > 16 * kMiB);
  client.close();
  rig.settle();
  CHECK(rig.server.statistics().memory_bytes == 40);
  rig.release();
  CHECK(rig.server.statistics().memory_bytes == 0);
}

TEST_CASE("100 mixed calls make 100 calls, 100 replies, 400 Writes and 160 Reads") {
  Rig rig;
  Client client = rig.connect("?segment=4096");
  cli::Load load = mix(rig, client);
  run_mix(rig, load, 100);
  const sim::Counts& at_client = rig.network().clients.counts = {};
  const sim::Counts& at_server = rig.network().servers.counts = {};
  run_mix(rig, load, 100);
  CHECK(at_client.sends == 100);
  CHECK(at_server.sends == 100);
  CHECK(at_server.writes == 400);
  CHECK(at_server.reads == 160);
  CHECK(at_client.writes + at_client.reads == 0);
  CHECK(at_server.chains == 100 + 160);  // A reply's Writes and Send are one chain.
  CHECK(at_server.sends_with_invalidate == 70);
  CHECK(at_client.invalidates == 0);
}

TEST_CASE("A warm reply is one post, and with memory windows no call registers memory",
          "[device]") {
  Rig rig({.kind = providers().back()});
  EventLoop& loop = rig.loop();
  Client client = rig.connect();
  cli::Load load(loop, client, cli::Op::kRead, 32768, 1);
  run_mix(rig, load, 5);
  const TransportCounters before = loop.counters();
  run_mix(rig, load, 50);
  CHECK(loop.counters().posts - before.posts == 50 + 50);  // The calls and the replies.
  if (must(client.info()).remote_invalidation)
    CHECK(loop.counters().registrations == before.registrations);
}

TEST_CASE("Inline and Write-chunk calls take one round trip, and a Read chunk two") {
  Rig rig({.sim = {.delay = 500us, .bytes_per_ns = 1e9}});
  Client client = rig.connect();
  const auto round_trips = [&](cli::Op op, std::size_t size) {
    rig.settle();
    cli::Load load(rig.loop(), client, op, size, 1, [&] { return rig.now(); });
    return run_mix(rig, load, 1).time / 1.0ms;
  };
  CHECK(round_trips(cli::Op::kNull, 0) == 1);
  CHECK(round_trips(cli::Op::kWrite, 3000) == 1);
  CHECK(round_trips(cli::Op::kRead, 32768) == 1);
  CHECK(round_trips(cli::Op::kWrite, 32768) == 2);
}

}  // namespace
}  // namespace rdmarpc::test
