// Fails each allocation that a loop or a worker makes in a session, in turn: once, and then from
// there on. Every call must still complete once, and afterwards the same client and server must
// work. Also fails to put a socket back in epoll.
#include <fmt/core.h>
#include <sys/epoll.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include <rdmarpc/client.h>
#include <rdmarpc/server.h>

#include "daemon/test_program/test_file.h"
#include "proto/ensure.h"

namespace {

using namespace rdmarpc;
using namespace std::chrono_literals;

// NOLINTBEGIN(*-non-const-global-variables)
std::atomic<long> allocations_left = 0;
std::atomic<bool> keeps_failing = false;
std::atomic<bool> armed = false;
std::atomic<bool> has_failed = false;
thread_local bool exempt = false;  ///< The test's own code is running.
bool epoll_is_full = false;
// NOLINTEND(*-non-const-global-variables)

constexpr Procedure kOnLoop{0x2000'0001, 1, 1};
constexpr Procedure kOnWorker{0x2000'0001, 1, 2};
constexpr Procedure kDropped{0x2000'0001, 1, 3};

void echo(Request request) {
  request.results().bulk(request.args().opaque(1 << 20));
  std::move(request).reply();
}

class Session {
 public:
  explicit Session(const std::string& listener) {
    server_.add(kOnLoop, echo);
    server_.add(kOnWorker, echo, RunOn::kWorker);
    server_.add(kDropped, [](const Request&) {});
    server_.configure(kOnWorker, {.cache_replies = true});
    client_ = Client::connect(server_.listen(listener).value(),
                              {.loop = &loop_, .wait_for_connection = false})
                  .value();
  }

  /// Returns how many of its calls succeeded.
  int exchange(std::chrono::nanoseconds timeout) {
    int pending = 0;
    int succeeded = 0;
    std::vector<std::vector<std::byte>> sinks;
    for (const Procedure& procedure : {kOnLoop, kOnWorker, kDropped}) {
      for (const std::size_t size : {10, 50'000}) {
        const Bytes data = Bytes(data_).first(size);
        const MutableBytes sink = sinks.emplace_back(size);
        Call call = client_->prepare(procedure);
        call.expect_bulk(sink).timeout(timeout).args().bulk(data);
        ++pending;
        client_->call(
            std::move(call), [&pending, &succeeded, data, sink](const Result<Reply>& reply) {
              ensure(--pending >= 0);
              if (!reply) return;
              ensure(reply->results().bulk() == data.size() && std::ranges::equal(data, sink));
              ++succeeded;
            });
      }
    }
    const auto give_up = std::chrono::steady_clock::now() + 60s;
    while (pending > 0) {
      ensure(std::chrono::steady_clock::now() < give_up);
      exempt = false;
      loop_.progress(1ms);
      exempt = true;
    }
    return succeeded;
  }

  void require_recovery() {
    // The first try may meet a connection that is still closing.
    ensure(exchange(20s) == 4 || exchange(20s) == 4);
    client_->close();
    for (int turn = 0; turn < 20'000 && !is_at_rest(); ++turn) loop_.progress(1ms);
    ensure(is_at_rest());
  }

 private:
  [[nodiscard]] bool is_at_rest() const {
    const ServerStatistics now = server_.statistics();
    return now.connections + now.orphaned_calls + now.memory_bytes + now.inline_bytes == 0;
  }

  std::vector<std::byte> data_ = test_program::make_test_file(50'000);
  EventLoop loop_;
  Server server_{{.loop = &loop_, .log = [](LogLevel, std::string_view) {}}};
  std::optional<Client> client_;
};

long fail_each_allocation(const std::string& listener, bool from_then_on, long step) {
  for (long allowed = 0;; allowed += step) {
    Session session(listener);
    allocations_left = allowed;
    keeps_failing = from_then_on;
    has_failed = false;
    armed = true;
    session.exchange(from_then_on ? 20ms : 20s);
    armed = false;
    session.require_recovery();
    if (!has_failed) return allowed;
  }
}

/// The server has a thread of its own here, so that the client's socket is the only busy one.
void fail_to_watch_again(const std::string& listener) {
  Server server;
  server.add(kOnLoop, [](Request request) {
    std::this_thread::sleep_for(200us);  // The reply then finds the client spinning.
    std::move(request).reply();
  });
  EventLoop loop(100ms);
  Client client = Client::connect(server.listen(listener).value(), {.loop = &loop}).value();
  // Whether the socket leaves epoll depends on how the threads are scheduled.
  bool has_refused = false;
  for (int round = 0; round < 50 && !has_refused; ++round) {
    for (int i = 0; i < 200; ++i) client.call(client.prepare(kOnLoop)).value();
    epoll_is_full = true;
    for (int turn = 0; turn < 3 && epoll_is_full; ++turn) loop.progress(200ms);
    has_refused = !std::exchange(epoll_is_full, false);
  }
  ensure(has_refused);
  loop.progress();
  client.call(client.prepare(kOnLoop)).value();
  ensure(client.statistics().connections_made == 2);
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming)
extern "C" int __real_epoll_ctl(int set, int operation, int fd, epoll_event* event);
extern "C" int __wrap_epoll_ctl(int set, int operation, int fd, epoll_event* event) {
  if (operation != EPOLL_CTL_ADD || !exempt || !std::exchange(epoll_is_full, false)) {
    return __real_epoll_ctl(set, operation, fd, event);
  }
  errno = ENOSPC;
  return -1;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming)

void* operator new(std::size_t size) {
  if (armed && !exempt) {
    const long left = allocations_left--;
    if (left == 0 || (left < 0 && keeps_failing)) {
      has_failed = true;
      throw std::bad_alloc();
    }
  }
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

/// With an argument, it tries that listener alone, and only every seventh allocation.
int main(int argc, char** argv) try {
  exempt = true;
  std::vector<std::string> listeners{"iwarp://127.0.0.1:0", "tcp://127.0.0.1:0"};
  if (argc > 1) listeners = {argv[1]};
  for (const std::string& listener : listeners) {
    for (const bool from_then_on : {false, true}) {
      const long count = fail_each_allocation(listener, from_then_on, argc > 1 ? 7 : 1);
      fmt::print("{}: {} allocations failed {}\n", listener, count,
                 from_then_on ? "for good" : "once");
      ensure(count > 20);
    }
    if (argc == 1) fail_to_watch_again(listener);
  }
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fputs(error.what(), stderr);
  return 1;
}
