// Many threads on the public API. These also run under TSan, so only the main thread asserts.
#include <future>
#include <latch>
#include <random>
#include <set>
#include <thread>

#include <rdmarpc/client.h>
#include <rdmarpc/server.h>

#include "tests/support/data.h"

namespace rdmarpc::test {
namespace {

using namespace std::chrono_literals;

constexpr Procedure kEcho{0x2000'0004, 1, 1};

void slow_echo(Request request) {
  request.results().bulk(request.args().opaque(1 << 20));
  std::this_thread::sleep_for(std::chrono::microseconds(request.args().u32()));
  std::move(request).reply();
}

class Stress {
 public:
  explicit Stress(std::string url) : url_(std::move(url)), shared_(connect()) {}

  void run(std::uint32_t seed) {
    std::minstd_rand random(seed);
    for (int i = 0; i < 300; ++i) {
      // Any thread may close this client while others use it. The shared one stays open.
      const std::shared_ptr<Client> doomed = current_doomed();
      const bool on_doomed = random() % 4 == 0;
      const auto fate = static_cast<Fate>(random() % 8);
      call(on_doomed ? *doomed : *shared_, fate, !on_doomed && fate >= Fate::kLeftAlone, random);
      if (random() % 50 == 0) {
        doomed->close();
        const std::scoped_lock lock(mutex_);
        doomed_.reset();
      }
      while (started - completed > 48) std::this_thread::sleep_for(100us);
    }
  }

  std::atomic<int> started = 0;
  std::atomic<int> completed = 0;
  std::atomic<int> wrong = 0;
  std::atomic<int> protected_calls = 0;
  std::atomic<int> protected_successes = 0;
  std::array<std::atomic<int>, 8> failures{};

 private:
  enum class Fate : std::uint8_t { kCancelled, kTimedOut, kLeftAlone };
  struct State {
    Data sent;
    Data returned;
    std::atomic<int> completions = 0;
  };

  std::shared_ptr<Client> connect() {
    return std::make_shared<Client>(
        Client::connect(url_, {.connections = 2, .credits = 16}).value());
  }

  std::shared_ptr<Client> current_doomed() {
    const std::scoped_lock lock(mutex_);
    if (!doomed_) doomed_ = connect();
    return doomed_;
  }

  void call(Client& client, Fate fate, bool must_succeed, std::minstd_rand& random) {
    const std::size_t size = random() % 2 == 0 ? random() % 200 : random() % 100'000;
    auto state = std::make_shared<State>(noise(size, random()), Data(size));
    Call call = client.prepare(kEcho);
    call.args().bulk(state->sent);
    call.args().u32(random() % 500);
    call.expect_bulk(state->returned).resendable();
    call.timeout(fate == Fate::kTimedOut ? std::chrono::microseconds(random() % 3000) : 200s);
    const CallId id = call.id();
    ++started;
    if (must_succeed) ++protected_calls;
    auto done = [this, state, must_succeed](const Result<Reply>& outcome) {
      if (++state->completions != 1) ++wrong;
      if (outcome && (outcome->results().bulk() != state->sent.size() || !same(*state))) ++wrong;
      if (outcome && must_succeed) ++protected_successes;
      if (!outcome) ++failures.at(static_cast<std::size_t>(outcome.error().kind));
      state->sent = state->returned = Data();  // A later access would be a sanitizer's finding.
      ++completed;
    };
    if (fate != Fate::kCancelled && random() % 4 == 0) return done(client.call(std::move(call)));
    client.call(std::move(call), done);
    if (fate != Fate::kCancelled) return;
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 300));
    client.cancel(id);
  }

  static bool same(const State& state) {
    return state.sent.empty() ||
           std::memcmp(state.sent.data(), state.returned.data(), state.sent.size()) == 0;
  }

  std::string url_;
  std::shared_ptr<Client> shared_;
  std::mutex mutex_;
  std::shared_ptr<Client> doomed_;
};

TEST_CASE("Eight threads call, cancel, time out and close at random") {
  Server server;
  server.add(kEcho, slow_echo, RunOn::kWorker);
  Stress stress(must(server.listen(GENERATE("iwarp://127.0.0.1:0", "tcp://127.0.0.1:0"))));
  {
    std::array<std::jthread, 8> threads;
    for (std::uint32_t i = 0; i < 8; ++i)
      threads.at(i) = std::jthread([&, i] { stress.run(i + 1); });
  }
  while (stress.completed < stress.started) std::this_thread::sleep_for(1ms);
  CHECK(stress.completed == 2400);
  CHECK(stress.wrong == 0);
  CHECK(stress.protected_calls > 1000);
  CHECK(stress.protected_successes == stress.protected_calls);
  CHECK(stress.failures[static_cast<std::size_t>(ErrorKind::kCancelled)] > 0);
  CHECK(stress.failures[static_cast<std::size_t>(ErrorKind::kTimedOut)] > 0);
}

TEST_CASE("A request can be answered from another thread after its client or its server has gone") {
  const bool server_gone = GENERATE(false, true);
  const Data data = noise(50'000);
  std::promise<Request> kept;
  std::optional<Server> server(std::in_place);
  server->add(kEcho, [&](Request request) { kept.set_value(std::move(request)); });
  Request request;
  {
    Client client = must(Client::connect(
        must(server->listen(GENERATE("iwarp://127.0.0.1:0", "tcp://127.0.0.1:0")))));
    Call call = client.prepare(kEcho);
    call.args().bulk(data);
    client.call(std::move(call), {});
    request = kept.get_future().get();
  }
  while (server->statistics().connections > 0) std::this_thread::sleep_for(1ms);
  if (server_gone) server.reset();

  std::promise<void> released;
  Data seen;
  std::jthread([&] {
    const Bytes argument = request.args().opaque(1 << 20);
    seen = argument;
    request.results().bulk(argument);
    request.on_release([&] { released.set_value(); });
    std::move(request).reply();
  }).join();
  released.get_future().get();
  CHECK(seen == data);
  if (server) CHECK(server->statistics().memory_bytes == 0);
}

TEST_CASE("Workers run at once, and blocked ones do not delay the loop's handlers") {
  std::latch all_running(5);
  Server server({.workers = 4});
  server.add(
      kEcho,
      [&](Request request) {
        all_running.arrive_and_wait();
        request.results().u64(server.statistics().connections);
        std::move(request).reply();
      },
      RunOn::kWorker);
  std::latch all_answered(4);
  std::atomic<int> successes = 0;
  Client client = must(Client::connect(must(server.listen("iwarp://127.0.0.1:0"))));
  const Procedure null{kEcho.program, 1, 0};
  must(client.call(client.prepare(null)));
  for (int i = 0; i < 4; ++i) {
    client.call(client.prepare(kEcho), [&](const Result<Reply>& reply) {
      if (reply && reply->results().u64() == 1) ++successes;
      all_answered.count_down();
    });
  }
  must(client.call(client.prepare(null)));
  CHECK(successes == 0);
  all_running.arrive_and_wait();
  all_answered.wait();
  CHECK(successes == 4);
}

TEST_CASE("Two workers can both stop their server") {
  std::latch both(2);
  std::latch stopped(2);
  Server server;
  server.add(
      kEcho,
      [&](Request) {
        both.arrive_and_wait();
        server.stop();
        stopped.count_down();
      },
      RunOn::kWorker);
  Client client = must(Client::connect(must(server.listen("tcp://127.0.0.1:0"))));
  for (int i = 0; i < 2; ++i) client.call(client.prepare(kEcho), {});
  stopped.wait();
  CHECK(server.statistics().connections == 0);
}

TEST_CASE("At most 4,096 calls of closed connections wait for a worker") {
  std::latch release(1);
  std::atomic<int> ran = 0;
  Server server({.credits = 4096});
  server.add(
      kEcho,
      [&](Request request) {
        release.wait();
        ++ran;
        std::move(request).reply();
      },
      RunOn::kInOrder);
  const std::string url = must(server.listen("iwarp://127.0.0.1:0"));
  for (int i = 0; i < 2; ++i) {
    Client client = must(Client::connect(url, {.credits = 4096}));
    must(client.call(client.prepare({kEcho.program, 1, 0})));
    for (int j = 0; j < 3000; ++j) client.call(client.prepare(kEcho), {});
    while (server.statistics().calls < 3001U * (i + 1)) std::this_thread::sleep_for(1ms);
  }
  while (server.statistics().connections > 0) std::this_thread::sleep_for(1ms);
  release.count_down();
  Client last = must(Client::connect(url));
  must(last.call(last.prepare(kEcho)));
  CHECK(ran == 1 + 4096 + 1);
}

TEST_CASE("A server's threads serve, report, drop and stop together") {
  Server server({.threads = 2, .measures_time = true});
  std::mutex mutex;
  std::set<std::thread::id> threads;
  server.add(kEcho, [&](Request request) {
    const std::scoped_lock lock(mutex);
    threads.insert(std::this_thread::get_id());
    std::move(request).reply();
  });
  const Procedure on_worker{kEcho.program, 1, 9};
  const Procedure asks{kEcho.program, 1, 10};
  const Procedure stops{kEcho.program, 1, 11};
  server.add(on_worker, [](Request request) { std::move(request).reply(); }, RunOn::kWorker);
  server.configure(on_worker, {.cache_replies = true});
  server.add(asks, [&](Request) { std::ignore = server.statistics(); });
  server.add(stops, [&](Request) { server.stop(); });
  CHECK_THROWS_AS(server.add_version(5, 5, {}, RunOn::kInOrder), std::invalid_argument);

  std::vector<Client> clients;
  for (const char* url : {"iwarp://127.0.0.1:0", "tcp://127.0.0.1:0", "iwarp://[::1]:0"}) {
    clients.push_back(must(Client::connect(must(server.listen(url)))));
  }
  std::latch done(3 * 2 * 300);
  for (int i = 0; i < 300; ++i) {
    for (Client& client : clients) {
      for (const Procedure& called : {kEcho, on_worker})
        client.call(client.prepare(called), [&](auto) { done.count_down(); });
    }
    if (i % 50 == 0) server.update({.credits = 1U + i, .measures_time = true});
    if (i % 50 == 0) std::ignore = server.connections();
  }
  done.wait();
  CHECK(threads.size() == 2);
  const std::vector<ProcedureStatistics> procedures = server.procedures();
  CHECK(std::ranges::find(procedures, on_worker, &ProcedureStatistics::procedure)->calls == 900);
  CHECK(must(error_of(clients[2].call(clients[2].prepare(asks))).rejection).status ==
        Status::kSystemErr);
  CHECK(server.drop(server.connections().at(2).id));
  CHECK_FALSE(clients[0].call(clients[0].prepare(stops)));
  while (server.statistics().connections > 0) std::this_thread::sleep_for(1ms);
}

TEST_CASE("A call that arrives as a polling server falls asleep is not lost") {
  Server server({.poll_time = 40us});
  server.add(kEcho, [](Request request) { std::move(request).reply(); }, RunOn::kWorker);
  Client client = must(Client::connect(must(server.listen("iwarp://127.0.0.1:0")),
                                       {.poll_time = 40us, .call_timeout = 4s}));
  for (int i = 0; i < 3000; ++i) {
    const auto until = std::chrono::steady_clock::now() + 20us + i * 20ns;
    while (std::chrono::steady_clock::now() < until) {
    }
    REQUIRE(client.call(client.prepare(kEcho)));
  }
}

TEST_CASE("A client with its own thread can be destroyed in its callback") {
  Server server;
  server.add(kEcho, [](Request request) { std::move(request).reply(); });
  auto client =
      std::make_unique<Client>(must(Client::connect(must(server.listen("iwarp://127.0.0.1:0")))));
  std::promise<void> submitted;
  std::promise<bool> succeeded;
  std::future<bool> outcome = succeeded.get_future();
  client->call(client->prepare(kEcho),
               [&client, go = submitted.get_future(),
                succeeded = std::move(succeeded)](const Result<Reply>& reply) mutable {
                 go.wait();
                 client.reset();
                 succeeded.set_value(static_cast<bool>(reply));
               });
  submitted.set_value();
  CHECK(outcome.get());
  while (server.statistics().connections > 0) std::this_thread::sleep_for(1ms);
}

}  // namespace
}  // namespace rdmarpc::test
