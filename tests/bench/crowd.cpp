// crowd URL PID ACTIVE STALLED DEPTH SECONDS: many connections to the daemon whose process is PID.
// The stalled ones each begin 16 writes of 1 MiB, and never answer a Read.
#include <sys/resource.h>

#include <fstream>
#include <thread>

#include "proto/bytes.h"
#include "tests/bench/empty_calls.h"

namespace rdmarpc::bench {
namespace {

double resident_bytes(const std::string& pid) {
  double pages = 0;
  std::ifstream("/proc/" + pid + "/statm") >> pages >> pages;
  return pages * getpagesize();
}

double cpu_seconds(const std::string& pid) {
  clockid_t clock = 0;
  timespec time{};
  require(clock_getcpuclockid(std::stoi(pid), &clock) == 0 && clock_gettime(clock, &time) == 0,
          "no such process");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

/// All connections keep a full window of calls in flight at once.
std::vector<Client> connect_warm(EventLoop& loop, const std::string& url, std::size_t count) {
  std::vector<Client> clients;
  while (clients.size() < count) clients.push_back(Client::connect(url, {.loop = &loop}).value());
  keep_calling(loop, clients, 128, 0.1);
  return clients;
}

void run_crowd(const Arguments& args) {
  const std::string& pid = args.at(1);
  const double seconds = std::stod(args.at(5));
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  pin(Core::kClient);

  const double empty = resident_bytes(pid);
  EventLoop loop;
  const double own_empty = resident_bytes("self");
  std::vector<Client> active = connect_warm(loop, args[0], std::stoul(args[2]));
  const auto count = static_cast<double>(active.size());
  const double server_each = (resident_bytes(pid) - empty) / count;
  const double client_each = (resident_bytes("self") - own_empty) / count;

  const std::vector<std::byte> data(kMiB);
  EventLoop stopped;
  std::vector<Client> stalled = connect_warm(stopped, args[0], std::stoul(args[3]));
  for (std::size_t i = 0; i < 16 * stalled.size(); ++i) {
    Call call = stalled[i / 16].prepare(test_program::test_procedure(TEST_WRITE));
    call.args().u64(0);
    call.args().bulk(data);
    stalled[i / 16].call(std::move(call), {});
  }
  stopped.progress(std::chrono::milliseconds(1));  // It sends, and returns before it has read.

  const std::size_t depth = std::stoul(args[4]);
  const double cpu_before = cpu_seconds(pid);
  const Clock::time_point start = Clock::now();
  if (depth == 0) std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  const double rate = keep_calling(loop, active, depth, seconds);
  fmt::print(
      R"({{"calls_per_s": {}, "core_share": {}, "empty_bytes": {}, "server_bytes_each": {}, )"
      R"("client_bytes_each": {}, "final_bytes": {}}})",
      rate, (cpu_seconds(pid) - cpu_before) / seconds_since(start), empty, server_each, client_each,
      resident_bytes(pid));
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_crowd);
}
