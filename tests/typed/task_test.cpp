// Coroutines on rdmarpc::Task, and requests whose callers leave.
#include <rdmarpc/task.h>

#include <map>
#include <thread>

#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

rdmarpc::Task<int> at_once(int value) { co_return value; }

rdmarpc::Task<bool> call_once(Client& client, std::uint32_t number) {
  auto call = client.async_call(client.prepare(procedure(number)));
  const Result<Reply> outcome = co_await call;
  co_return static_cast<bool>(outcome);
}

rdmarpc::Task<> count_call(Client& client, std::uint32_t number, int& answered) {
  const bool succeeded = co_await call_once(client, number);
  if (!succeeded) throw std::runtime_error("refused");
  ++answered;
}

TEST_CASE("Tasks that end at once use no stack") {
  const auto sum = []() -> rdmarpc::Task<std::int64_t> {
    std::int64_t total = 0;
    for (int i = 1; i <= 300'000; ++i) total += co_await at_once(i);
    co_return total;
  };
  CHECK(sum().wait() == 45'000'150'000);
  when_all({}).wait();
}

TEST_CASE("A task runs only when asked to, and one that is dropped frees its parameters") {
  const auto token = std::make_shared<int>();
  const auto bump = [](std::shared_ptr<int> count) -> rdmarpc::Task<> {
    ++*count;
    co_return;
  };
  static_cast<void>(bump(token));
  CHECK(*token == 0);
  bump(token).start();
  CHECK(*token == 1);
  CHECK(token.use_count() == 1);
}

TEST_CASE("when_all keeps its calls in flight together, and ends after all with the exception") {
  Rig rig({.kind = "tcp"});
  rig.server.add(procedure(1), [&](Request request) {
    rig.held.push_back(std::move(request));
    if (rig.held.size() == 64) rig.release();
  });
  Client client = rig.connect();
  int answered = 0;
  std::vector<rdmarpc::Task<>> tasks;
  tasks.push_back(count_call(client, 99, answered));
  for (int i = 0; i < 64; ++i) tasks.push_back(count_call(client, 1, answered));
  CHECK_THROWS_WITH(when_all(std::move(tasks)).wait(rig.loop()), "refused");
  CHECK(answered == 64);
}

TEST_CASE("wait() blocks for a task whose client has its own thread") {
  Server server;
  server.add(procedure(1), [](Request request) { std::move(request).reply(); });
  Client client = must(Client::connect(must(server.listen("iwarp://127.0.0.1:0"))));
  for (int i = 0; i < 200; ++i) REQUIRE(call_once(client, 1).wait());
  CHECK(!call_once(client, 2).wait());
}

TEST_CASE("A named Result gives its value, or throws") {
  Result<std::string> good = std::string("kept");
  good.value() += "!";
  CHECK(std::as_const(good).value() == "kept!");
  const Result<std::string> bad = Error{ErrorKind::kTimedOut, "too late"};
  CHECK_THROWS_WITH(bad.value(), "too late");
}

TEST_CASE("Handlers learn that their callers have gone, and hold nothing afterwards") {
  std::map<int, Request> held;
  int next = 0;
  Rig rig({.kind = GENERATE(from_range(transports()))});
  rig.server.add(procedure(1), [&](Request request) {
    const int id = next++;
    CHECK(!request.caller_is_gone());
    CHECK(request.on_caller_gone([] { FAIL_CHECK("this was replaced"); }));
    CHECK(request.on_caller_gone([&held, id] { CHECK(held.erase(id) == 1); }));
    held.emplace(id, std::move(request));
  });
  rig.hold(2);
  const auto start = [&](Client& client, std::size_t total) {
    must(null_call(client));
    for (int i = 0; i < 10; ++i) client.call(client.prepare(procedure(1)), {});
    rig.run_until([&] { return held.size() == total; });
  };
  Client staying = rig.connect();
  Client leaving = rig.connect();
  start(staying, 10);
  start(leaving, 20);
  leaving.call(leaving.prepare(procedure(2)), {});
  rig.run_until([&] { return rig.held.size() == 1; });
  std::move(held.extract(19).mapped()).reply();  // Its action must not run.

  leaving.close();
  rig.run_until([&] { return rig.server.statistics().connections == 1; });
  CHECK(held.size() == 10);
  CHECK(held.rbegin()->first == 9);
  CHECK(rig.server.statistics().orphaned_calls == 1);
  CHECK(rig.held[0].caller_is_gone());
  CHECK(!rig.held[0].on_caller_gone([] { FAIL_CHECK("it came too late"); }));
  rig.release();

  start(staying, 20);  // These use the records of those that have ended.
  rig.server.stop();
  CHECK(held.empty());
}

TEST_CASE("A worker that asks just as its caller leaves is told once, in one way or the other") {
  constexpr int kClients = 100;
  std::atomic<int> started = 0;
  std::atomic<int> told = 0;
  std::mutex mutex;
  std::vector<Request> kept;
  Server server;
  server.add(
      procedure(1),
      [&](Request request) {
        std::this_thread::sleep_for(started++ * 3us);
        if (!request.on_caller_gone([&] { ++told; })) ++told;
        const std::scoped_lock lock(mutex);
        kept.push_back(std::move(request));
      },
      RunOn::kWorker);
  const std::string url = must(server.listen("tcp://127.0.0.1:0"));
  World clock("tcp");
  for (int i = 1; i <= kClients; ++i) {
    Client client = must(Client::connect(url));
    client.call(client.prepare(procedure(1)), {});
    for (int spins = 0; started < i && spins < 100'000'000; ++spins) std::this_thread::yield();
  }
  clock.run_until([&] { return told >= kClients; });
  server.stop();
  CHECK(told == kClients);
}

}  // namespace
}  // namespace rdmarpc::test
