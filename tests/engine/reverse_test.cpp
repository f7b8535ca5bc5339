// Calls from a server to its client (RFC 8167).
#include <rdmarpc/rdmarpc.h>

#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

constexpr Procedure kHello = procedure(1);
constexpr Procedure kAskBack = procedure(2);
constexpr Procedure kReverseEcho = procedure(11);
constexpr Procedure kReverseHeld = procedure(12);
constexpr Procedure kReverseLarge = procedure(13);

/// A server that keeps its last caller.
struct ReverseRig : Rig {
  explicit ReverseRig(RigOptions options) : Rig(std::move(options)) {
    server.add(kHello, [this](Request request) {
      caller = must(request.caller());
      CHECK(caller->connection_id() == request.connection_id());
      std::move(request).reply();
    });
  }

  Client join(std::uint32_t reverse_credits, std::uint32_t credits = 128) {
    Client client = connect("", {.credits = credits, .reverse_credits = reverse_credits});
    client.handlers().add(kReverseEcho, [](Request request) {
      request.results().bulk(request.args().opaque(UINT32_MAX));
      std::move(request).reply();
    });
    client.handlers().add(kReverseHeld,
                          [this](Request request) { held.push_back(std::move(request)); });
    client.handlers().add(kReverseLarge, [](Request request) {
      request.results().opaque(noise(300'000));
      std::move(request).reply();
    });
    must(client.call(client.prepare(kHello)));
    return client;
  }

  [[nodiscard]] Client& back() const { return must(caller).client(); }
  [[nodiscard]] Call echo(const Data& data) const {
    Call call = back().prepare(kReverseEcho);
    call.args().opaque(data);
    call.max_results(4 + data.size());
    return call;
  }

  std::optional<Caller> caller;
};

TEST_CASE("A server calls its client, within what one Send holds", "[device]") {
  ReverseRig rig({.kind = GENERATE(from_range(transports()))});
  Client client = rig.join(2);
  std::vector<std::string> warnings;
  client.on_warning([&](std::string_view message) { warnings.emplace_back(message); });
  // The call's header and the length word take 44 bytes, and the transport's header 28.
  const std::size_t most = (rig.kind() == "tcp" ? 256 : 4) * kKiB - 72;
  for (const std::size_t size : {std::size_t{0}, std::size_t{1001}, most}) {
    const Reply reply = must(rig.back().call(rig.echo(noise(size))));
    CHECK(Data(reply.results().opaque(size)) == noise(size));
  }
  const Error large = error_of(rig.back().call(rig.echo(noise(most + 1))));
  CHECK((large.kind == ErrorKind::kInvalid && !large.may_have_run));
  CHECK_THAT(large.message, ContainsSubstring("travels inline"));
  CHECK(status_of(rig.back().call(rig.back().prepare(kReverseLarge))) ==
        (rig.kind() == "tcp" ? Status::kSystemErr : Status::kErrChunk));
  CHECK(status_of(rig.back().call(rig.back().prepare(procedure(99)))) == Status::kProcUnavail);
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings.front(), ContainsSubstring("300028 bytes"));
  check_echo(client, 100'000);
  CHECK(client.statistics().connections_made == 1);
}

TEST_CASE("Neither direction starves the other", "[device]") {
  ReverseRig rig(
      {.kind = GENERATE(from_range(transports())), .server = {.credits = 4, .reverse_credits = 3}});
  Client client = rig.join(3, 32);

  SECTION("Forward calls that all wait for reverse ones") {
    std::size_t running = 0;
    rig.server.add(kAskBack, [&](Request request) {
      CHECK(++running <= 4);
      rig.back().call(rig.echo(noise(3000)),
                      [&, request = std::move(request)](const Result<Reply>& outcome) mutable {
                        CHECK(outcome);
                        --running;
                        std::move(request).reply();
                      });
    });
    Outcomes outcomes;
    for (int i = 0; i < 100; ++i) {
      Call call = client.prepare(kAskBack);
      call.args().opaque(noise(i % 3 == 0 ? 20'000 : 10));
      client.call(std::move(call), outcomes.collector());
    }
    rig.run_until([&] { return outcomes.all.size() == 100; });
    CHECK(outcomes.successes() == 100);
  }
  SECTION("Reverse calls that hold all their credits") {
    must(rig.back().call(rig.echo({})));
    Outcomes outcomes;
    for (int i = 0; i < 5; ++i)
      rig.back().call(rig.back().prepare(kReverseHeld), outcomes.collector());
    check_echo(client, 100'000);
    rig.settle();
    CHECK(rig.held.size() == 3);
    rig.run_until([&] {
      rig.release();
      return outcomes.successes() == 5;
    });
  }
}

TEST_CASE("A client's replies get past calls that exceed the connection's share of memory") {
  // The share is 640 KiB, and the calls have 2 MiB.
  ReverseRig rig({.kind = GENERATE(from_range(transports())),
                  .server = {.memory_bytes = 8 * kMiB, .reverse_credits = 2}});
  Client client = rig.join(2);
  rig.server.add(kAskBack, [&](Request request) {
    rig.back().call(rig.back().prepare(kReverseHeld),
                    [request = std::move(request)](const Result<Reply>& outcome) mutable {
                      CHECK(outcome);
                      std::move(request).reply();
                    });
  });
  const Data data = noise(128 * kKiB);
  Outcomes outcomes;
  for (int i = 0; i < 16; ++i) {
    Call call = client.prepare(kAskBack);
    call.args().opaque(data);
    client.call(std::move(call), outcomes.collector());
  }
  rig.settle();
  rig.run_until([&] {
    rig.release();
    return outcomes.all.size() == 16;
  });
  CHECK(outcomes.successes() == 16);
  CHECK(client.statistics().connections_made == 1);
}

TEST_CASE("Both ends hear of a lost connection, and a kept caller then fails", "[device]") {
  ReverseRig rig({.kind = GENERATE(from_range(transports()))});
  Client client = rig.join(1);
  const Caller first = must(rig.caller);
  int losses = 0;
  int farewells = 0;
  Outcomes outcomes;
  client.on_connection_lost([&] { ++losses; });
  REQUIRE(first.on_gone([&] { farewells += outcomes.all.size() == 1 ? 1 : 100; }));
  rig.back().call(rig.back().prepare(kReverseHeld), outcomes.collector());
  rig.run_until([&] { return rig.held.size() == 1; });

  REQUIRE(rig.server.drop(first.connection_id()));
  rig.run_until([&] { return losses == 1 && rig.held.front().caller_is_gone(); });
  CHECK((farewells == 1 && first.is_gone() && !first.on_gone([] {})));
  const Error lost = error_of(outcomes.all.at(0));
  CHECK((lost.kind == ErrorKind::kDisconnected && lost.may_have_run));
  const Error late = error_of(first.client().call(first.client().prepare(kReverseEcho)));
  CHECK((late.kind == ErrorKind::kDisconnected && !late.may_have_run));
  rig.release();

  must(client.call(client.prepare(kHello)));
  CHECK(rig.caller != first);
  must(rig.back().call(rig.echo(noise(5))));
  rig.server.stop();
  CHECK(must(rig.caller).is_gone());
}

TEST_CASE("A caller is known at once, and no other loop may wait for it") {
  Server server({.threads = 2, .spread = Spread::kByLoad});
  std::optional<Caller> first;
  std::vector<std::byte> memory(100);
  server.add(kHello, [&](Request request) {
    if (!first) first = request.caller().value();
    Client& back = first->client();
    const Registration unused = back.register_memory(memory, KeyLife::kConnection);
    const Result<Reply> waited = back.call(back.prepare(kReverseEcho));
    request.results().words(back.info().has_value(),
                            !waited && waited.error().kind == ErrorKind::kInvalid);
    std::move(request).reply();
  });
  const std::string url = must(server.listen("iwarp://127.0.0.1:0"));
  std::vector<Client> clients;
  for (int count = 0; count < 2; ++count) {
    Client& client = clients.emplace_back(must(Client::connect(url)));
    const Reply reply = must(client.call(client.prepare(kHello)));
    CHECK(Data(reply.results().rest()) == words({1, 1}));
  }
  server.stop();
}

TEST_CASE("The handler for a lost connection may replace itself") {
  ReverseRig rig({});
  Client client = rig.join(1);
  std::string heard;
  client.on_connection_lost([&, word = std::string(100, 'w')] {
    client.on_connection_lost({});
    heard = word;
  });
  REQUIRE(rig.server.drop(must(rig.caller).connection_id()));
  rig.run_until([&] { return !heard.empty(); });
  CHECK(heard == std::string(100, 'w'));
}

TEST_CASE("Without reverse credits there is no caller and no handler") {
  Rig rig({.server = {.reverse_credits = 0}});
  rig.hold(1);
  Client client = rig.connect();
  CHECK_THROWS_AS(client.handlers(), std::logic_error);
  client.call(client.prepare(procedure(1)), {});
  rig.run_until([&] { return !rig.held.empty(); });
  CHECK(error_of(rig.held.front().caller()).kind == ErrorKind::kInvalid);
}

TEST_CASE("A client refuses a reverse call with chunks, and a server that overruns its grant") {
  World world;
  Endpoint server(world);
  Client client =
      must(Client::connect(server.listen(), {.loop = &world.loop(), .reverse_credits = 2}));
  std::vector<Request> held;
  client.handlers().add(kReverseHeld, [&](Request request) { held.push_back(std::move(request)); });
  world.settle();
  server.send(encode({.xid = 5, .reply = chunk({segment({7, 0}, 100)})}) +
              rpc_call(5, kReverseHeld));
  CHECK(server.receive().message == words({5, 1, 2, 4, 2}));
  server.send(encode({.xid = 6}) + rpc_call(6, procedure(0)));
  CHECK(server.receive().message == encode({.xid = 6, .credit = 2}) + rpc_reply(6));
  for (const std::uint32_t xid : {7, 8, 9})
    server.send(encode({.xid = xid}) + rpc_call(xid, kReverseHeld));
  server.wait_until_closed();
  CHECK(held.size() == 2);
}

TEST_CASE("The C API calls in both directions") {
  struct Shared {
    rdmarpc_caller* caller = nullptr;
    int farewells = 0;
    int losses = 0;
  } shared;
  constexpr std::uint32_t kOwn = 0x2000'0004;
  rdmarpc_error error{};
  rdmarpc_loop* const loop = rdmarpc_loop_create(&error);
  rdmarpc_server_options serving{};
  serving.size = sizeof serving;
  serving.loop = loop;
  rdmarpc_client_options calling{};
  calling.size = sizeof calling;
  calling.loop = loop;
  rdmarpc_server* const server = rdmarpc_server_create(&serving, &error);
  const auto keep = [](void* context, rdmarpc_request* request) {
    static_cast<Shared*>(context)->caller = rdmarpc_request_caller(request, nullptr);
    rdmarpc_request_reply(request);
  };
  const auto twice = [](void* /*context*/, rdmarpc_request* request) {
    rdmarpc_put_u32(rdmarpc_request_results(request),
                    2 * rdmarpc_get_u32(rdmarpc_request_args(request)));
    rdmarpc_request_reply(request);
  };
  REQUIRE(rdmarpc_server_add(server, kOwn, 1, 1, keep, &shared, RDMARPC_ON_LOOP, &error));
  const char* const url = rdmarpc_server_listen(server, "iwarp://127.0.0.1:0", &error);
  rdmarpc_client* const client = rdmarpc_client_connect_both_ways(url, &calling, 4, &error);
  REQUIRE(rdmarpc_client_add(client, kOwn, 1, 2, twice, nullptr, RDMARPC_ON_WORKER, &error));
  const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
  REQUIRE(rdmarpc_client_on_connection_lost(client, count, &shared.losses, &error));
  rdmarpc_reply_destroy(rdmarpc_call_wait(rdmarpc_call_create(client, kOwn, 1, 1), &error));
  REQUIRE(rdmarpc_caller_on_gone(shared.caller, count, &shared.farewells));

  rdmarpc_call* const call = rdmarpc_caller_call_create(shared.caller, kOwn, 1, 2);
  rdmarpc_put_u32(rdmarpc_call_args(call), 21);
  rdmarpc_reply* const reply = rdmarpc_call_wait(call, &error);
  REQUIRE(reply != nullptr);
  CHECK(rdmarpc_get_u32(rdmarpc_reply_results(reply)) == 42);
  rdmarpc_reply_destroy(reply);

  rdmarpc_server_destroy(server);
  for (int i = 0; i < 1000 && shared.losses == 0; ++i) rdmarpc_loop_progress(loop, 10, nullptr);
  CHECK((shared.losses == 1 && shared.farewells == 1 && rdmarpc_caller_is_gone(shared.caller)));
  CHECK(rdmarpc_caller_connection_id(shared.caller) == 1);
  rdmarpc_caller_destroy(shared.caller);
  rdmarpc_client_destroy(client);
  rdmarpc_loop_destroy(loop);
}

}  // namespace
}  // namespace rdmarpc::test
