// Handlers, statuses, credentials, deadlines and threads.
#include <future>

#include "daemon/test_program/test_service.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("Every accept and reject status reaches the caller") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.server.add(procedure(1), [](Request) {});
  rig.server.add(procedure(2), [](Request) { throw std::runtime_error("bad\nluck"); });
  rig.server.add(procedure(3), [](Request request) {
    request.results().u32(1);
    std::move(request).reject({.status = Status::kAuthError, .auth = AuthStat::kTooWeak});
  });
  rig.server.add({procedure(0).program, 4, 0}, [](Request request) {
    std::move(request).reject({.status = Status::kRpcMismatch, .low = 2, .high = 2});
  });
  Client client = rig.connect("?credits=1");  // A lost credit would stop the test.
  const auto rejection = [&](const Procedure& called) {
    return must(error_of(client.call(client.prepare(called))).rejection);
  };
  must(client.call(client.prepare(procedure(0))));
  CHECK(rejection({5, 1, 0}).status == Status::kProgUnavail);
  const Rejection mismatch = rejection({procedure(0).program, 2, 0});
  CHECK((mismatch.status == Status::kProgMismatch && mismatch.low == 1 && mismatch.high == 4));
  CHECK(rejection(procedure(9)).status == Status::kProcUnavail);
  CHECK(rejection(test_program::test_procedure(TEST_READ)).status == Status::kGarbageArgs);
  CHECK(rejection(procedure(1)).status == Status::kSystemErr);
  CHECK(rejection(procedure(2)).status == Status::kSystemErr);
  rig.settle();
  CHECK_THAT(rig.log.back(), ContainsSubstring("threw \"bad\\nluck\""));
  CHECK(rejection(procedure(3)).auth == AuthStat::kTooWeak);
  CHECK(rejection({procedure(0).program, 4, 0}).status == Status::kRpcMismatch);
  CHECK_THROWS_AS(rig.hold(1), std::invalid_argument);
}

TEST_CASE("A handler sees the caller's credentials and address") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.hold(1);
  const AuthSys usual{1, "host1", 1000, 100, {4, 24}};
  const AuthSys longest{2, std::string(255, 'x'), 0, 0, std::vector<std::uint32_t>(16, 7)};
  Client client = rig.connect("", {.auth_sys = usual});
  must(null_call(client));
  client.call(client.prepare(procedure(1)), {});
  client.call(client.prepare(procedure(1), longest), {});
  rig.run_until([&] { return rig.held.size() == 2; });
  CHECK(*rig.held[0].auth_sys() == usual);
  CHECK(*rig.held[1].auth_sys() == longest);
  CHECK(rig.held[0].peer().starts_with("127.0.0.1:"));

  const Error error =
      error_of(client.call(client.prepare(procedure(1), {.gids = std::vector<std::uint32_t>(17)})));
  CHECK((error.kind == ErrorKind::kInvalid && !error.may_have_run));
}

TEST_CASE("An abandoned call keeps its credit until its reply comes") {
  Rig rig({.server = {.credits = 2}});
  rig.hold(1);
  Outcomes outcomes;
  Client client = rig.connect("", {.call_timeout = 100ms});
  must(null_call(client));
  const transport::TimePoint start = rig.now();
  const Error error = error_of(client.call(client.prepare(procedure(1))));
  CHECK(rig.now() - start == 100ms);
  CHECK((error.kind == ErrorKind::kTimedOut && error.may_have_run));
  for (int i = 0; i < 2; ++i) client.call(client.prepare(procedure(1)), outcomes.collector());
  rig.run_for(10ms);
  CHECK(rig.held.size() == 2);
  std::move(rig.held.front()).reply();
  rig.run_for(10ms);
  CHECK(rig.held.size() == 3);
  CHECK(outcomes.all.empty());
}

TEST_CASE("A call times out even while the server is not reading") {
  World world(GENERATE("iwarp", "tcp"));
  RawSocket peer(world);
  Outcomes outcomes;
  Client client = must(Client::connect(
      peer.listen() + "?inline=262144",
      {.loop = &world.loop(), .call_timeout = 300ms, .wait_for_connection = false}));
  auto data = std::make_unique<Data>(noise(16 * kMiB));
  Call call = client.prepare(procedure(1));
  call.args().bulk(*data);
  client.call(std::move(call), outcomes.collector());
  if (world.kind() == "iwarp") {
    peer.receive(32);
    peer.send(mpa_reply("50 02 0004 0000 0001"));
    const std::uint32_t key = word_at(peer.receive_fpdu().part(18), 6);
    peer.send(fpdu(read_request(1, 16 * kMiB, {key, 0})));
  }
  world.run_until([&] { return !outcomes.all.empty(); });
  CHECK(error_of(outcomes.all[0]).kind == ErrorKind::kTimedOut);
  std::ranges::fill(*data, std::byte{0});
  data.reset();
  if (world.kind() == "tcp") {  // The record is finished from a copy.
    CHECK(test_program::same_data(peer.receive(48 + 16 * kMiB).part(48), noise(16 * kMiB), true));
  }
}

TEST_CASE("On threads of their own, handlers reply later from yet another thread") {
  Server server;
  const auto service = test_program::make_test_service(server);
  Client client = must(
      Client::connect(must(server.listen(GENERATE("iwarp://127.0.0.1:0", "tcp://localhost:0")))));
  check_echo(client, 100'000);
  std::promise<Result<Reply>> slow;
  const auto delay = [&](std::uint32_t milliseconds) {
    Call call = client.prepare(test_program::test_procedure(TEST_DELAY));
    call.args().u32(milliseconds);
    return call;
  };
  client.call(delay(60'000), [&](Result<Reply> outcome) { slow.set_value(std::move(outcome)); });
  const Reply quick = must(client.call(delay(5)));
  CHECK(quick.results().u32() == 5);
  server.stop();
  const Error error = error_of(slow.get_future().get());
  CHECK((error.kind == ErrorKind::kDisconnected && error.may_have_run));
}

TEST_CASE("Stopping with a grace period lets calls in progress finish") {
  Rig rig;
  rig.hold(1);
  Outcomes outcomes;
  Client client = rig.connect();
  client.call(client.prepare(procedure(1)), outcomes.collector());
  rig.settle();
  transport::Timer later(*rig.context().loop, [&] { rig.release(); });
  later.start(1s);
  const transport::TimePoint start = rig.now();
  rig.server.stop(10s);
  CHECK(rig.now() - start < 1100ms);
  CHECK(outcomes.successes() == 1);
  CHECK(error_of(Client::connect(rig.address, {.loop = &rig.loop()})).kind ==
        ErrorKind::kUnreachable);
}

TEST_CASE("A stopping server starts no call that arrives later, so none runs and loses its reply") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.hold(1);
  Client client = rig.connect();
  must(null_call(client));
  Outcomes outcomes;
  client.call(client.prepare(procedure(1)), outcomes.collector());
  rig.settle();
  transport::Timer late(*rig.context().loop,
                        [&] { client.call(client.prepare(procedure(1)), outcomes.collector()); });
  transport::Timer answer(*rig.context().loop, [&] { rig.release(); });
  late.start(20ms);
  answer.start(200ms);
  const transport::TimePoint start = rig.now();
  rig.server.stop(50s);
  CHECK(rig.now() - start < 50s);
  rig.run_until([&] { return outcomes.all.size() == 2; });
  CHECK(outcomes.successes() == 1);
  CHECK(rig.server.statistics().calls == 2);
}

TEST_CASE("Time spent waiting is counted by resource") {
  Rig rig({.server = {.measures_time = true}, .sim = {.delay = 500us, .bytes_per_ns = 1e9}});
  rig.hold(1);
  Client client = rig.connect("?ird=1&segment=4096");
  const Data data = noise(3 * 4096);
  Call call = client.prepare(procedure(1));
  call.args().bulk(data);
  client.call(std::move(call), {});
  rig.run_until([&] { return !rig.held.empty(); });
  rig.run_for(7ms);
  rig.release();
  rig.settle();
  // Two replies have waited 1 ms each: this call's, and the grant's.
  CHECK(rig.server.statistics().waited ==
        ByWait<std::chrono::nanoseconds>{0ms, 2ms, 1ms, 0ms, 0ms, 7ms, 2ms});
  const ProcedureStatistics held = rig.server.procedures().at(1);
  CHECK(held.time == 10ms);
  CHECK(held.latencies.at(6) == 1);
}

TEST_CASE("On tcp://, records may come in any fragments, and after a shutdown") {
  Rig rig({.kind = "tcp"});
  RawSocket peer(rig);
  peer.connect(rig.address);
  const Data results = opaque(noise(70'001)) + words({5, 6});
  const Data call = rpc_call(1, test_program::test_procedure(TEST_ECHO)) + results;
  Data stream;
  Bytes rest = call;
  for (const std::size_t size : {0, 1, 6, 0, 4000, 60'000})
    stream = stream + words({size}) + take_front(rest, size);
  stream = stream + words({rest.size()}) + rest + words({0x80000000});
  for (std::size_t i = 0; i < 30; ++i) {
    peer.send(stream.part(i, 1));
    rig.loop().progress();
  }
  peer.send(stream.part(30));
  peer.shut_down();
  CHECK(peer.receive_to_end() ==
        words({0x80000000 + 24 + results.size()}) + rpc_reply(1) + results);
}

TEST_CASE("On tcp://, a large record is read only once it has its memory") {
  Rig rig({.kind = "tcp", .server = {.memory_bytes = 100'000}});
  const Data results = opaque(noise(70'000)) + words({5, 6});
  const Data record = words({0x80000000 + 40 + results.size()}) +
                      rpc_call(1, test_program::test_procedure(TEST_ECHO)) + results;
  RawSocket slow(rig);
  RawSocket next(rig);
  slow.connect(rig.address);
  next.connect(rig.address);
  slow.send(record.part(0, 100));
  rig.settle();
  CHECK(rig.server.statistics().memory_bytes == record.size() - 4);
  next.send(record);
  CHECK(next.receive_waiting().empty());
  slow.shut_down();
  CHECK(next.receive(28 + results.size()).part(28) == results);
}

TEST_CASE("On tcp://, a client beyond the credits is held back, and an oversize record refused") {
  Rig rig({.kind = "tcp", .server = {.credits = 4, .max_call_bytes = 1000}});
  rig.hold(1);
  RawSocket peer(rig);
  peer.connect(rig.address);
  for (std::uint32_t xid = 0; xid < 12; ++xid)
    peer.send(words({0x80000028}) + rpc_call(xid, procedure(1)));
  for (int round = 0; round < 3; ++round) {
    rig.settle();
    REQUIRE(rig.held.size() == 4);
    rig.release();
  }
  peer.receive(12 * 28);
  peer.send(words({600}) + rpc_call(77, procedure(1)) + Data(560) + words({0x80000000 + 401}) +
            Data(401));
  CHECK(peer.receive(28) == words({0x80000018, 77, 1, 0, 0, 0, GARBAGE_ARGS}));
  CHECK_THAT(rig.log.back(), ContainsSubstring("1001 bytes; the limit is 1000"));
  CHECK(rig.held.empty());

  peer.send(words({0x80000000 + 1001}) + Data(1001, std::byte{'x'}));  // That is no call.
  CHECK(peer.receive_to_end().empty());
  CHECK_THAT(rig.log.back(), ContainsSubstring("1001 bytes, and the limit is 1000"));
}

}  // namespace
}  // namespace rdmarpc::test
