// Reconnection, cancellation, and the ways to wait.
#include <rdmarpc/task.h>

#include <coroutine>

#include "proto/rpcrdma/transport_header.h"
#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

Call resendable_call(Client& client) {
  Call call = client.prepare(procedure(1));
  call.resendable();
  return call;
}

TEST_CASE("After a cut with a full window, the oldest calls go first, within the smaller grant") {
  Rig rig({.server = {.credits = 32}});
  rig.hold(1);
  Outcomes outcomes;
  Client client = rig.connect();
  must(null_call(client));
  for (int i = 0; i < 40; ++i) client.call(resendable_call(client), outcomes.collector());
  rig.settle();
  REQUIRE(rig.held.size() == 32);
  const std::uint32_t first_xid = rig.held.front().xid();

  rig.network().cut();
  rig.held.clear();
  rig.server.stop();
  rig.run_for(3s);
  Server smaller({.loop = &rig.loop(), .credits = 4});
  smaller.add(procedure(1), [&](Request request) { rig.held.push_back(std::move(request)); });
  must(smaller.listen(rig.address + "?inline=2048"));
  rig.run_for(2s);
  REQUIRE(rig.held.size() == 4);
  CHECK(rig.held.front().xid() == first_xid);
  for (int round = 0; round < 9; ++round) {
    rig.release();
    rig.settle();
    CHECK(rig.held.size() == 4);
  }
  rig.release();
  rig.run_until([&] { return outcomes.successes() == 40; });
  CHECK(must(client.info()).inline_call_bytes == 2048);
  CHECK(client.statistics().resends == 32);
  CHECK(rig.network().faults.empty());
}

TEST_CASE(
    "A resent call has its XID and working keys, and others fail and say if they may have run",
    "[device]") {
  World world(GENERATE(from_range(providers())));
  Endpoint peer(world);
  const Data data = noise(10'000);
  Outcomes resent;
  Outcomes lost;
  Outcomes unsent;
  Client client = must(Client::connect(peer.listen() + "?credits=2", {.loop = &world.loop()}));
  const auto receive = [&] {
    proto::TransportHeader header;
    const Data message = peer.receive_call().message;
    XdrReader in(message);
    REQUIRE(proto::decode_header(in, header) == proto::HeaderCheck::kOk);
    return header;
  };
  const auto answer = [&](std::uint32_t xid) { peer.send(encode({.xid = xid}) + rpc_reply(xid)); };
  client.call(client.prepare(procedure(0)), {});
  answer(receive().xid);

  Call call = resendable_call(client);
  call.args().bulk(data);
  client.call(std::move(call), resent.collector());
  client.call(client.prepare(procedure(1)), lost.collector());
  client.call(client.prepare(procedure(1)), unsent.collector());
  const proto::TransportHeader first = receive();
  receive();
  peer.queue_pair.reset();

  const proto::TransportHeader again = receive();
  CHECK(again.xid == first.xid);
  const proto::Segment target = again.read_list.at(0).target;
  CHECK(peer.read(target.length, {target.handle, target.offset}) == data);
  answer(again.xid);
  answer(receive().xid);
  world.run_until([&] { return resent.successes() == 1 && unsent.successes() == 1; });
  const Error error = error_of(lost.all.at(0));
  CHECK((error.kind == ErrorKind::kDisconnected && error.may_have_run));
}

TEST_CASE("Deadlines hold through an outage, whose attempts back off with jitter") {
  World world("sim", {.seed = GENERATE(1U, 2U)});
  std::vector<transport::TimePoint> attempts;
  const auto provider = world.make_provider();
  const auto refuser = must(
      provider->listen(world.any_address(), [&](const auto&) { attempts.push_back(world.now()); }));
  Client client = must(Client::connect(world.url(world.any_address()),
                                       {.loop = &world.loop(), .wait_for_connection = false}));
  const Error error = error_of(client.call(resendable_call(client)));
  CHECK(world.now().time_since_epoch() == 30s);
  CHECK((error.kind == ErrorKind::kTimedOut && !error.may_have_run));
  CHECK_THAT(error.message, ContainsSubstring("cannot connect"));
  REQUIRE((attempts.size() > 25 && attempts.size() < 60));
  CHECK(attempts[2] - attempts[1] < 11ms);
  CHECK(attempts[21] - attempts[20] >= 640ms);
  CHECK(attempts[21] - attempts[20] != attempts[22] - attempts[21]);
  const std::size_t so_far = attempts.size();
  world.run_for(1min);
  CHECK(attempts.size() == so_far);  // With no calls, it does not try.
}

TEST_CASE("An abandoned call does not hold its credit for ever, nor cost its neighbours") {
  Rig rig({.server = {.credits = 2}});
  rig.hold(1);
  Outcomes patient;
  Client client = rig.connect();
  must(null_call(client));
  const bool starved = GENERATE(true, false);
  for (int i = 0; i < 2; ++i) {
    Call call = client.prepare(procedure(1));
    call.timeout(starved || i == 0 ? 10ms : 1h);
    client.call(std::move(call), starved || i == 0 ? Client::Callback() : patient.collector());
  }
  const transport::TimePoint start = rig.now();
  must(null_call(client));
  CHECK(rig.now() - start < (starved ? 2s : 11s));
  CHECK(client.statistics().connections_made == 2);
  rig.release();
  rig.settle();
  CHECK(patient.successes() == (starved ? 0 : 1));
  CHECK(rig.server.statistics().connections == 1);
}

TEST_CASE("A late Read or Write for a timed-out call fails, and never meets the next call's data") {
  Rig rig({.sim = {.has_windows = GENERATE(true, false)}});
  const bool read = GENERATE(true, false);
  std::vector<Data> served;
  rig.server.add(procedure(1), [&](Request request) {
    served.emplace_back(request.args().opaque(kMiB));
    const MutableBytes results = request.allocate(20'000);
    copy_bytes(noise(20'000, request.args().u32()), results);
    if (!read) request.results().bulk(results);
    std::move(request).reply();
  });
  Data buffer = noise(20'000, 1);
  Outcomes next;
  Client client = rig.connect();
  must(null_call(client));
  const auto make = [&](std::uint32_t seed) {
    Call call = resendable_call(client);
    call.args().bulk(read ? Bytes(buffer) : Bytes());
    call.args().u32(seed);
    if (!read) call.expect_bulk(buffer);
    return call;
  };

  rig.network().hold_server_traffic(true);
  Call late = make(7);
  late.timeout(10ms);
  const Result<Reply> timed_out = client.call(std::move(late));
  CHECK(error_of(timed_out).kind == ErrorKind::kTimedOut);
  copy_bytes(noise(20'000, 2), buffer);
  client.call(make(8), next.collector());
  rig.settle();
  rig.network().hold_server_traffic(false);
  rig.run_until([&] { return next.successes() == 1; });

  CHECK(client.statistics().connections_made == 2);
  if (rig.network().options.has_windows)
    CHECK(rig.network().faults == std::vector<std::string>{"access with an invalid key"});
  if (read) CHECK(served == std::vector<Data>{noise(20'000, 2)});
  CHECK(buffer == noise(20'000, read ? 2 : 8));
}

TEST_CASE("A call can be cancelled before it starts, while it waits, in flight, and too late") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.hold(1);
  Outcomes outcomes;
  Client client = rig.connect("?credits=1");
  std::vector<CallId> ids;
  for (int i = 0; i < 3; ++i) {
    Call call = client.prepare(procedure(1));
    ids.push_back(call.id());
    if (i == 0) client.cancel(ids[0]);
    client.call(std::move(call), outcomes.collector());
  }
  rig.run_until([&] { return rig.held.size() == 1; });
  client.cancel(ids[2]);
  client.cancel(ids[1]);
  client.cancel(ids[1]);
  rig.run_until([&] { return outcomes.all.size() == 3; });
  for (std::size_t i = 0; i < 3; ++i) {
    CHECK(error_of(outcomes.all[i]).kind == ErrorKind::kCancelled);
    CHECK(outcomes.all[i].error().may_have_run == (i == 2));
  }
  rig.release();
  Call reuses_a_record = client.prepare(procedure(0));
  for (const CallId id : ids) client.cancel(id);
  client.cancel({});
  must(client.call(std::move(reuses_a_record)));
}

/// Owns its client, and so destroys it inside the last callback.
rdmarpc::Task<> await_three(Client client, Outcomes& outcomes) {
  outcomes.all.push_back(null_call(client));
  for (const std::uint32_t number : {0, 1}) {
    Call call = client.prepare(procedure(number));
    call.timeout(number == 0 ? 30s : 5ms);
    Result<Reply> outcome = co_await client.async_call(std::move(call));
    outcomes.all.push_back(std::move(outcome));
  }
  outcomes.all.push_back(null_call(client));
}

TEST_CASE("A coroutine awaits calls, and may not block inside the loop") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.hold(1);
  Outcomes outcomes;
  await_three(rig.connect(), outcomes).start();
  rig.run_until([&] { return rig.server.statistics().connections == 0; });
  REQUIRE(outcomes.all.size() == 4);
  CHECK(outcomes.successes() == 2);
  CHECK(error_of(outcomes.all[2]).kind == ErrorKind::kTimedOut);
  CHECK(error_of(outcomes.all[3]).kind == ErrorKind::kInvalid);
}

TEST_CASE("Closing also finishes the calls that its callbacks start") {
  Rig rig;
  rig.hold(1);
  Client client = rig.connect();
  int completions = 0;
  std::function<void()> retry = [&] {
    client.call(client.prepare(procedure(1)), [&](const Result<Reply>&) {
      if (++completions < 50) retry();
    });
  };
  retry();
  client.close();
  CHECK(completions == 50);
}

TEST_CASE("A call waits while its XID is unanswered on the connection") {
  Rig rig;
  rig.hold(1);
  Outcomes outcomes;
  Client client = rig.connect();
  must(null_call(client));
  for (int i = 0; i < 2; ++i) {
    client.set_next_xid(7);
    client.call(client.prepare(procedure(1)), outcomes.collector());
  }
  for (int i = 0; i < 2; ++i) {
    rig.settle();
    REQUIRE(rig.held.size() == 1);
    CHECK(rig.held[0].xid() == 7);
    rig.release();
  }
  rig.run_until([&] { return outcomes.successes() == 2; });
}

TEST_CASE("Calls are spread over a client's connections") {
  Rig rig({.kind = GENERATE("iwarp", "tcp")});
  rig.hold(1);
  Client client = rig.connect("", {.connections = 4});
  rig.run_until([&] { return client.statistics().connections_made == 4; });
  for (int i = 0; i < 4; ++i) client.call(client.prepare(procedure(0)), {});
  rig.run_until([&] {
    return client.statistics().credits == 4 * 128 && client.statistics().calls_in_flight == 0;
  });
  for (int i = 0; i < 40; ++i) client.call(client.prepare(procedure(1)), {});
  rig.run_until([&] { return rig.held.size() == 40; });
  std::map<std::string, int> by_peer;
  for (const Request& request : rig.held) ++by_peer[request.peer()];
  CHECK(by_peer.size() == 4);
  for (const auto& [peer, count] : by_peer) CHECK(count == 10);
}

}  // namespace
}  // namespace rdmarpc::test
