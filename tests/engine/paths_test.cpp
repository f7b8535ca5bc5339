// One client, and several addresses.
#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

constexpr std::uint32_t kAnswered = 1;
constexpr std::uint32_t kHeldCall = 2;

/// Two servers on one loop, and a client of both.
class TwoServers : public World {
 public:
  explicit TwoServers(const std::string& kind) : World(kind) {
    for (const std::size_t index : {0, 1}) start(index);
    client = must(
        Client::connect(urls[0] + ',' + urls[1].substr(urls[1].find("//") + 2), {.loop = &loop()}));
    settle();
  }

  void start(std::size_t index) {
    Server& server = servers.at(index).emplace(ServerOptions{.loop = &loop()});
    server.add(procedure(kAnswered), [this, index](Request request) {
      ++runs.at(index);
      std::move(request).reply();
    });
    server.add(procedure(kHeldCall),
               [this, index](Request request) { held.at(index).push_back(std::move(request)); });
    std::string& address = urls.at(index);
    if (address.empty())
      address =
          kind() == "sim" ? "iwarp://127.0.0.1:" + std::to_string(7 + index) : url(any_address());
    address = must(server.listen(address));
  }
  void kill(std::size_t index) {
    servers.at(index).reset();
    held.at(index).clear();
  }
  /// They must all succeed.
  void make_calls(std::size_t count) {
    Outcomes outcomes;
    for (std::size_t i = 0; i < count; ++i)
      client->call(std::move(client->prepare(procedure(kAnswered)).resendable()),
                   outcomes.collector());
    run_until([&] { return outcomes.all.size() == count; });
    REQUIRE(outcomes.successes() == count);
  }

  std::array<std::string, 2> urls;
  std::array<std::size_t, 2> runs{};
  std::array<std::optional<Server>, 2> servers;
  std::array<std::vector<Request>, 2> held;
  std::optional<Client> client;
};

TEST_CASE("Calls spread over the addresses, leave one that fails, and return to it") {
  TwoServers world(GENERATE(from_range(transports())));
  world.make_calls(20);
  world.runs = {};
  world.make_calls(40);
  CHECK((world.runs[0] == 20 && world.runs[1] == 20));

  const std::size_t lost = GENERATE(0, 1);
  world.kill(lost);
  world.make_calls(40);
  world.run_until([&] {
    world.make_calls(2);
    return world.client->addresses().at(lost).is_down;
  });
  CHECK(world.client->addresses().at(lost).url == world.urls.at(lost));
  CHECK_FALSE(world.client->addresses().at(1 - lost).is_down);

  world.start(lost);
  world.runs = {};
  world.run_until([&] {
    world.make_calls(4);
    return world.runs.at(lost) > 0;
  });
  CHECK_FALSE(world.client->addresses().at(lost).is_down);
}

TEST_CASE("A call that only a reply cache makes safe never goes to a second address") {
  TwoServers world(GENERATE(from_range(transports())));
  Outcomes outcomes;
  Call call = world.client->prepare(procedure(kHeldCall));
  world.client->call(std::move(call.resendable_to_same_address()), outcomes.collector());
  world.run_until([&] { return world.held[0].size() + world.held[1].size() == 1; });
  const std::size_t first = world.held[0].empty() ? 1 : 0;
  world.kill(first);
  world.run_until([&] { return !outcomes.all.empty(); });
  const Error error = error_of(outcomes.all.front());
  CHECK((error.kind == ErrorKind::kDisconnected && error.may_have_run));
  CHECK(world.held.at(1 - first).empty());
}

TEST_CASE("A call can be told its address, and a reply tells its own") {
  TwoServers world("sim");
  const auto call_via = [&](std::size_t address) {
    return world.client->call(std::move(world.client->prepare(procedure(kAnswered)).via(address)));
  };
  for (const std::size_t address : {1, 1, 0, 1})
    CHECK(must(call_via(address)).address() == address);
  CHECK((world.runs[0] == 1 && world.runs[1] == 3));
  CHECK(error_of(call_via(2)).kind == ErrorKind::kInvalid);
  world.kill(1);
  world.settle();
  const Error error = error_of(call_via(1));
  CHECK((error.kind == ErrorKind::kUnreachable && !error.may_have_run));
}

TEST_CASE("A slow server keeps its calls, and those of a silent one move in time") {
  TwoServers world("sim");
  world.make_calls(10);
  Outcomes outcomes;
  for (int i = 0; i < 2; ++i) {
    Call call = world.client->prepare(procedure(kHeldCall));
    world.client->call(std::move(call.resendable().timeout(1h)), outcomes.collector());
  }
  world.run_for(5min);
  CHECK((world.held[0].size() == 1 && world.held[1].size() == 1));
  CHECK(world.client->statistics().resends == 0);

  world.network().stall_one(1h);
  world.make_calls(10);  // Within their 30 seconds.
  CHECK(world.client->statistics().resends > 0);
  world.client.reset();
}

TEST_CASE("A call that is bound to an address does not wait out an attempt to connect to it") {
  TwoServers world("iwarp");
  world.client =
      must(Client::connect(world.urls[0] + ',' + world.urls[1].substr(8),
                           {.loop = &world.loop(), .connect_timeout = 1h, .call_timeout = 3s}));
  world.kill(1);
  // It takes connections, and never answers their MPA Request.
  EventLoop stopped;
  Server silent({.loop = &stopped});
  must(silent.listen(world.urls[1]));
  world.settle();
  Call call = world.client->prepare(procedure(kAnswered));
  call.via(1).resendable().timeout(1min);
  const Error error = error_of(world.client->call(std::move(call)));
  CHECK(error.kind == ErrorKind::kUnreachable);
}

TEST_CASE("A client connects while any address works, and otherwise names every cause") {
  TwoServers world("tcp");
  const std::string both = world.urls[0] + ',' + world.urls[1].substr(6);
  world.kill(0);
  CHECK(static_cast<bool>(Client::connect(both, {.loop = &world.loop()})));
  world.kill(1);
  const Error error = error_of(Client::connect(both, {.loop = &world.loop()}));
  CHECK(error.kind == ErrorKind::kUnreachable);
  CHECK_THAT(error.message, ContainsSubstring(world.urls[0]) && ContainsSubstring(world.urls[1]));
}

TEST_CASE("A pause takes its time, is no call, and can be cancelled") {
  Rig rig;
  Client client = rig.connect();
  const auto began = rig.now();
  must(client.call(client.pause(5s)));
  CHECK((rig.now() - began >= 5s && rig.now() - began < 6s));
  CHECK(client.statistics().calls == 0);
  Call pause = client.pause(1h);
  client.cancel(pause.id());
  const Error error = error_of(client.call(std::move(pause)));
  CHECK(error.kind == ErrorKind::kCancelled);
}

}  // namespace
}  // namespace rdmarpc::test
