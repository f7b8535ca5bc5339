// Several loops for one host, and the hand-over to workers. These also run under TSan, so only the
// main thread asserts.
#include <rdmarpc/client.h>
#include <rdmarpc/server.h>

#include <future>
#include <latch>
#include <set>
#include <thread>

#include "proto/bytes.h"
#include "tests/support/data.h"

namespace rdmarpc::test {
namespace {

using namespace std::chrono_literals;

constexpr Procedure kFirst{0x2000'0002, 1, 1};
constexpr Procedure kSecond{0x2000'0002, 1, 2};

void answer(Request request) { std::move(request).reply(); }

template <typename Condition>
void wait_until(Condition holds) {
  for (int i = 0; i < 30'000 && !holds(); ++i) std::this_thread::sleep_for(1ms);
  REQUIRE(holds());
}

std::future<Result<Reply>> start(Client& client, Call call) {
  std::promise<Result<Reply>> promise;
  std::future<Result<Reply>> future = promise.get_future();
  client.call(std::move(call), [promise = std::move(promise)](Result<Reply> outcome) mutable {
    promise.set_value(std::move(outcome));
  });
  return future;
}

/// Two clients of one host, on the two loops of a server.
struct TwoLoops {
  explicit TwoLoops(ServerOptions options = {}) : server(spread(std::move(options))) {}
  static ServerOptions spread(ServerOptions options) {
    options.threads = 2;
    options.spread = Spread::kByLoad;
    return options;
  }
  void connect() {
    const std::string url = must(server.listen("iwarp://127.0.0.1:0"));
    while (clients.size() < 2) clients.push_back(must(Client::connect(url)));
    const std::vector<ConnectionStatus> connections = server.connections();
    REQUIRE(connections.at(0).loop != connections.at(1).loop);
  }
  Server server;
  std::vector<Client> clients;
};

TEST_CASE("Loops that take turns at being busy use the same buffers") {
  const std::size_t size = GENERATE(8 * kKiB, 64 * kKiB, 16 * kMiB);
  const std::size_t count = 64 * kMiB / size;
  TwoLoops it({.memory_bytes = 320 * kMiB});  // A quarter holds them all, and an eighth would not.
  it.server.add(kFirst, [&](Request request) {
    std::uint32_t reused = 0;
    for (std::size_t i = 0; i < count; ++i) {
      // Only a block that was kept still has the mark: new pages are zero.
      std::byte& mark = request.allocate(size).back();
      reused += std::exchange(mark, std::byte{7}) == std::byte{7} ? 1 : 0;
    }
    request.results().u32(reused);
    std::move(request).reply();
  });
  it.connect();
  const auto reused_by = [&](Client& client) {
    const Reply reply = must(client.call(client.prepare(kFirst)));
    wait_until([&] { return it.server.statistics().calls_in_progress == 0; });
    return reply.results().u32();
  };
  CHECK(reused_by(it.clients[0]) == 0);
  CHECK(reused_by(it.clients[1]) >= count - count / 64);
}

TEST_CASE("A call that is sent again on another loop runs once") {
  const bool is_still_running = GENERATE(true, false);
  std::atomic<std::uint32_t> runs = 0;
  std::promise<Request> original;
  TwoLoops it;
  it.server.add(kFirst, [&](Request request) {
    request.results().u32(++runs);
    original.set_value(std::move(request));
  });
  it.server.configure(kFirst, {.cache_replies = true});
  it.connect();
  for (Client& client : it.clients) client.set_next_xid(7);
  auto first = start(it.clients[0], it.clients[0].prepare(kFirst));
  Request held = original.get_future().get();
  if (!is_still_running) {
    std::exchange(held, {}).reply();
    first.wait();
  }
  auto second = start(it.clients[1], it.clients[1].prepare(kFirst));
  wait_until([&] { return it.server.statistics().reply_cache_hits == 1; });
  if (held) std::move(held).reply();
  for (auto* each : {&first, &second}) {
    const Reply reply = must(each->get());
    CHECK(reply.results().u32() == 1);
  }
  CHECK(runs == 1);
}

TEST_CASE("Loops draw on one budget, and memory that one gives back wakes another's call") {
  std::promise<Request> holder;
  TwoLoops it({.memory_bytes = 16 << 20});
  it.server.add(kFirst, [&](Request request) { holder.set_value(std::move(request)); });
  it.server.add(kSecond, answer);
  it.connect();
  const Data data = noise(6 << 20);  // More than half of the 10 MiB for bulk data.
  const auto send = [&](Client& client, const Procedure& called) {
    Call call = client.prepare(called);
    call.args().bulk(data);
    return start(client, std::move(call));
  };
  auto first = send(it.clients[0], kFirst);
  Request held = holder.get_future().get();
  auto second = send(it.clients[1], kSecond);
  wait_until([&] {
    const std::optional<CallStatus> call = it.server.connections().at(1).oldest_call;
    return call && call->waiting_for == WaitingFor::kMemory;
  });
  std::move(held).reply();
  CHECK((first.get() && second.get()));
  wait_until([&] { return it.server.statistics().memory_bytes == 0; });
}

TEST_CASE("Loops that fight over a small budget finish every call") {
  TwoLoops it({.memory_bytes = 1 << 20});
  it.server.add(kFirst, answer, RunOn::kWorker);
  it.server.configure(kFirst, {.cache_replies = true});
  it.connect();
  const Data data = noise(300'000);
  std::vector<std::future<Result<Reply>>> outcomes;
  for (std::size_t i = 0; i < 400; ++i) {
    Client& client = it.clients[i % 2];
    Call call = client.prepare(kFirst);
    call.args().bulk(Bytes(data).first(i * 7919 % data.size()));
    outcomes.push_back(start(client, std::move(call)));
  }
  for (auto& outcome : outcomes) REQUIRE(outcome.get());
}

TEST_CASE("Workers have one bound for all loops, and no loop is left without one") {
  std::atomic<int> running = 0;
  std::latch gate(1);
  TwoLoops it({.workers = 5});
  it.server.add(
      kFirst,
      [&](Request request) {
        ++running;
        gate.wait();
        answer(std::move(request));
      },
      RunOn::kWorker);
  it.connect();
  std::vector<std::future<Result<Reply>>> outcomes;
  for (const auto& [index, expected] : {std::pair(0, 4), std::pair(1, 5)}) {
    Client& client = it.clients[index];
    for (int i = 0; i < 10; ++i) outcomes.push_back(start(client, client.prepare(kFirst)));
    for (int i = 0; i < 30'000 && running < expected; ++i) std::this_thread::sleep_for(1ms);
    std::this_thread::sleep_for(20ms);
    CHECK(running == expected);
  }
  gate.count_down();
  for (auto& outcome : outcomes) CHECK(outcome.get());
}

TEST_CASE("A loop that keeps all workers busy gives up those beyond its share") {
  std::atomic<bool> is_over = false;
  std::atomic<int> first_loops = 0;
  std::atomic<int> second_loops = 0;
  TwoLoops it({.workers = 8});
  const auto hold = [&](Request request) {
    ++second_loops;
    while (!is_over) std::this_thread::sleep_for(1ms);
    answer(std::move(request));
  };
  const auto dawdle = [&](Request request) {
    ++first_loops;
    std::this_thread::sleep_for(5ms);
    --first_loops;
    answer(std::move(request));
  };
  it.server.add(kFirst, dawdle, RunOn::kWorker);
  it.server.add(kSecond, hold, RunOn::kWorker);
  it.connect();
  const auto keep_busy = [&] {
    while (!is_over) std::ignore = it.clients[0].call(it.clients[0].prepare(kFirst));
  };
  std::vector<std::jthread> load(16);
  for (std::jthread& thread : load) thread = std::jthread(keep_busy);
  for (int i = 0; i < 30'000 && first_loops < 7; ++i) std::this_thread::sleep_for(1ms);
  std::vector<std::future<Result<Reply>>> outcomes(4);
  for (auto& outcome : outcomes) outcome = start(it.clients[1], it.clients[1].prepare(kSecond));
  for (int i = 0; i < 10'000 && second_loops < 4; ++i) std::this_thread::sleep_for(1ms);
  CHECK(second_loops == 4);
  is_over = true;
  for (auto& outcome : outcomes) CHECK(outcome.get());
}

TEST_CASE("When a quick handler blocks, the calls before and behind it are still answered") {
  std::latch gate(1);
  Server server;
  server.add(
      kFirst,
      [&](Request request) {
        if (request.args().boolean()) gate.wait();
        answer(std::move(request));
      },
      RunOn::kWorker);
  EventLoop loop;  // So that a window of calls arrives in one turn.
  Client client = must(Client::connect(must(server.listen("tcp://127.0.0.1:0")), {.loop = &loop}));
  int answered = 0;
  const auto send_window = [&](int blocking) {
    const int goal = answered + (blocking < 0 ? 20 : 19);
    for (int i = 0; i < 20; ++i) {
      Call call = client.prepare(kFirst);
      call.args().boolean(i == blocking);
      client.call(std::move(call),
                  [&](const Result<Reply>& outcome) { answered += outcome ? 1 : 0; });
    }
    for (int i = 0; i < 10'000 && answered < goal; ++i) loop.progress(1ms);
    CHECK(answered == goal);
  };
  for (const int blocking : {0, 10, 19}) {
    for (int i = 0; i < 10; ++i) send_window(-1);
    send_window(blocking);
  }
  gate.count_down();
  client.close();
}

TEST_CASE("A client's threads share its calls, and can cancel, report and close") {
  TwoLoops it;
  it.server.add(kFirst, answer);
  std::promise<Request> held;
  it.server.add(kSecond, [&](Request request) { held.set_value(std::move(request)); });
  const std::string url = must(it.server.listen("iwarp://127.0.0.1:0"));
  CHECK(error_of(Client::connect(url, {.threads = 2})).kind == ErrorKind::kInvalid);
  Client client = must(Client::connect(url, {.connections = 5, .threads = 2}));
  wait_until([&] { return client.statistics().connections_made == 5; });

  std::mutex mutex;
  std::set<std::thread::id> threads;
  std::set<std::uint32_t> xids;
  std::latch done(200);
  for (int i = 0; i < 200; ++i) {
    Call call = client.prepare(kFirst);
    xids.insert(call.xid());
    client.call(std::move(call), [&](const Result<Reply>& outcome) {
      const std::scoped_lock lock(mutex);
      if (outcome && !client.call(client.prepare(kFirst)))
        threads.insert(std::this_thread::get_id());
      done.count_down();
    });
  }
  done.wait();
  CHECK((threads.size() == 2 && xids.size() == 200 && client.statistics().calls == 200));
  must(client.call(client.prepare(kFirst)));

  Call call = client.prepare(kSecond);
  const CallId id = call.id();
  auto outcome = start(client, std::move(call));
  const Request request = held.get_future().get();
  client.cancel(id);
  CHECK(error_of(outcome.get()).kind == ErrorKind::kCancelled);
  client.call(client.prepare(kFirst), [&](const Result<Reply>&) { client.close(); });
  wait_until([&] { return it.server.statistics().connections == 0; });
}

}  // namespace
}  // namespace rdmarpc::test
