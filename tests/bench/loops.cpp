// loops LOOPS WORK_US SECONDS: one host's four connections to a server with so many loops, whose
// handler computes for so long. Nothing is pinned.
#include <rdmarpc/server.h>

#include <atomic>

#include "tests/bench/empty_calls.h"

namespace rdmarpc::bench {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) throw std::system_error(errno, std::generic_category());
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

/// Of all threads but the client's.
double server_seconds() {
  return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

void run_loops(const Arguments& args) {
  const double work = 1e-6 * std::stod(args.at(1));
  struct alignas(64) Count {
    std::atomic<std::uint64_t> calls = 0;
  };
  std::array<Count, 2> counts;
  std::atomic<std::size_t> loops_seen = 0;
  Server server(
      {.threads = static_cast<std::uint32_t>(std::stoul(args.at(0))), .spread = Spread::kByLoad});
  server.add(test_program::test_procedure(TEST_NULL), [&](Request request) {
    thread_local const std::size_t loop = loops_seen++;
    ++counts.at(loop).calls;
    // By the thread's own time, so that two loops on one core would gain nothing.
    if (work > 0) {
      const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + work;
      while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
    }
    std::move(request).reply();
  });
  const std::string url = server.listen("iwarp://127.0.0.1:0").value();
  EventLoop loop;
  std::vector<Client> clients;
  while (clients.size() < 4) clients.push_back(Client::connect(url, {.loop = &loop}).value());

  keep_calling(loop, clients, 32, 0.05);
  for (Count& count : counts) count.calls = 0;
  const double before = server_seconds();
  const double rate = keep_calling(loop, clients, 32, std::stod(args.at(2)));
  const double used = server_seconds() - before;
  const auto calls = static_cast<double>(counts[0].calls + counts[1].calls);
  fmt::print(R"({{"calls_per_s": {}, "server_us": {}, "busier_share": {}}})", rate,
             1e6 * used / calls,
             static_cast<double>(std::max(counts[0].calls.load(), counts[1].calls.load())) / calls);
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_loops);
}
