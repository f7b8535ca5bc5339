// experiments [brief]: the Read throttle and the depth of IRD, in the simulator's virtual time.
#include <nlohmann/json.hpp>

#include "cli/load.h"
#include "daemon/test_program/test_service.h"
#include "proto/bytes.h"
#include "rpc/runtime/runtime.h"
#include "tests/bench/tool.h"
#include "tests/sim/network.h"

namespace rdmarpc::bench {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

struct Setting {
  int gigabits = 0;
  std::chrono::microseconds round_trip{};
  std::string listener_query{};
  std::uint32_t ird = 0;
  std::uint32_t segment_bytes = 0;
  cli::Op op = cli::Op::kMix;
  std::size_t size = 0;
  std::uint32_t depth = 0;
  std::uint64_t calls = 0;
};

cli::LoadResult simulate(const Setting& setting) {
  const auto runtime = std::make_shared<detail::Runtime>(
      transport::Context(std::make_shared<transport::VirtualClock>(), 1));
  runtime->loop().claim();
  EventLoop loop(runtime);
  sim::Network network(runtime->context(), {.delay = sim::Duration(setting.round_trip) / 2,
                                            .bytes_per_ns = setting.gigabits / 8.0,
                                            .revocation_time = {}});
  runtime->set_providers([&](auto&, auto) { return network.make_provider(); });
  std::unique_ptr<rdmarpc_test_1_server> service;
  Server server({.loop = &loop, .credits = 512, .memory_bytes = std::uint64_t{8} << 30});
  service = test_program::make_test_service(server);
  const std::string url = server.listen("iwarp://127.0.0.1" + setting.listener_query).value();
  Client client = Client::connect(fmt::format("{}?ird={}", url, setting.ird),
                                  {.loop = &loop,
                                   .call_timeout = 1h,
                                   .credits = 512,
                                   .segment_bytes = setting.segment_bytes})
                      .value();
  client.call(client.prepare({RDMARPC_TEST, RDMARPC_TEST_V1, TEST_NULL})).value();
  cli::Load load(loop, client, setting.op, setting.size, setting.depth,
                 [&] { return runtime->loop().now(); });
  cli::LoadResult result = load.run({.calls = setting.calls});
  require(!result.error && !result.wrong_data, "a call failed");
  return result;
}

double per_second(std::uint64_t count, const cli::LoadResult& result) {
  return static_cast<double>(count) / std::chrono::duration<double>(result.time).count();
}

Json throttle_row(int gigabits, std::chrono::microseconds round_trip, bool throttle,
                  std::uint64_t calls) {
  cli::LoadResult result =
      simulate({gigabits, round_trip, throttle ? "" : "?throttle=off", 4, cli::kMixSegmentBytes,
                cli::Op::kMix, cli::kMixBytes, cli::kMixDepth, calls});
  Json row{{"gigabits", gigabits},
           {"round_trip_us", round_trip.count()},
           {"throttle", throttle},
           {"calls_per_s", per_second(result.latencies.count(), result)}};
  for (const auto& [name, op] :
       {std::pair("metadata", cli::Op::kStat), std::pair("read", cli::Op::kRead),
        std::pair("write", cli::Op::kWrite)}) {
    cli::Latencies& latencies = result.latencies_by_op.at(static_cast<std::size_t>(op));
    row["latency_us_by_op"][name] = {{"p50", latencies.percentile_us(0.5)},
                                     {"p99", latencies.percentile_us(0.99)}};
  }
  return row;
}

/// Each write is one Read, and enough are in flight that only IRD and the link can limit them.
Json depth_row(int gigabits, std::chrono::microseconds round_trip, std::uint32_t segment_bytes,
               std::uint32_t ird) {
  const std::uint32_t depth = 3 * ird + 4;
  const Setting setting{gigabits,        round_trip,    "?inline=1024", ird,      0,
                        cli::Op::kWrite, segment_bytes, depth,          2 * depth};
  // The difference of two runs leaves out the start and the end.
  const std::uint64_t extra = std::max(2 * ird, 16U);
  Setting longer = setting;
  longer.calls += extra;
  const std::chrono::duration<double> time = simulate(longer).time - simulate(setting).time;
  const double link = gigabits * 1e9 / 8;
  const double one_read = std::chrono::duration<double>(round_trip).count() + segment_bytes / link;
  return {{"gigabits", gigabits},
          {"round_trip_us", round_trip.count()},
          {"segment_bytes", segment_bytes},
          {"ird", ird},
          {"bytes_per_s", static_cast<double>(extra * segment_bytes) / time.count()},
          {"formula_bytes_per_s", std::min(link, ird * segment_bytes / one_read)}};
}

void run_experiments(const Arguments& args) {
  const bool brief = !args.empty();
  Json out;
  for (const int gigabits : {10, 100}) {
    for (const std::chrono::microseconds round_trip : {2us, 10us, 100us, 1000us, 10'000us}) {
      for (const bool throttle : {true, false})
        out["throttle"].push_back(
            throttle_row(gigabits, round_trip, throttle, brief ? 200 : 200'000));
      for (std::uint32_t ird = 1; ird <= (brief ? 1 : 128); ird *= 2) {
        for (const std::uint32_t segment : {4 * kKiB, kMiB})
          out["depth"].push_back(depth_row(gigabits, round_trip, segment, ird));
      }
    }
  }
  fmt::print("{}", out.dump());
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_experiments);
}
