#include "cli/bench.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/load.h"
#include "proto/bytes.h"
#include "transport/url.h"

namespace rdmarpc::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 5> kOpNames{"null", "read", "write", "metadata", "mix"};
constexpr std::size_t kMaxBufferBytes = 4096 * kMiB;

LoadResult checked(LoadResult result) {
  if (result.wrong_data) throw Failure(ExitCode::kWrongData, "a transfer carried wrong data");
  if (result.error) throw Failure(*result.error);
  return result;
}

Json percentiles(Latencies& latencies) {
  return {{"p50", latencies.percentile_us(0.5)},
          {"p99", latencies.percentile_us(0.99)},
          {"p999", latencies.percentile_us(0.999)}};
}

void print_percentiles(std::string_view label, const Json& latency) {
  fmt::print("  {:<12}p50 {:.1f}, p99 {:.1f}, p99.9 {:.1f} us\n", label,
             latency["p50"].get<double>(), latency["p99"].get<double>(),
             latency["p999"].get<double>());
}

void print_text(const Json& report) {
  const auto size = report["size"].get<double>();
  fmt::print("{}{}, depth {}: {} calls in {:.2f} s\n", report["op"].get<std::string>(),
             size > 0 ? " of " + human_bytes(size) : "", report["depth"].dump(),
             report["calls"].dump(), report["seconds"].get<double>());
  fmt::print("  rate        {:.0f} calls/s\n", report["calls_per_s"].get<double>());
  if (size > 0)
    fmt::print("  bandwidth   {}/s\n", human_bytes(report["bytes_per_s"].get<double>()));
  if (report["credit_waits"] > 0)
    fmt::print("  {} calls waited for a credit\n", report["credit_waits"].dump());
  print_percentiles("round trip", report["latency_us"]);
  const Json by_op = report.value("latency_us_by_op", Json::object());
  for (const auto& entry : by_op.items()) print_percentiles("  " + entry.key(), entry.value());
}

}  // namespace

Json measure(const BenchOptions& options) {
  const auto op = static_cast<Op>(std::ranges::find(kOpNames, options.op) - kOpNames.begin());
  const bool mix = op == Op::kMix;
  if (op == Op::kNull && options.size.value_or(0) > 0)
    throw Failure(ExitCode::kUsage, "--size needs --op read, write or mix");
  const std::size_t size = op == Op::kNull ? 0 : options.size.value_or(mix ? kMixBytes : kMiB);
  const std::uint32_t depth = options.depth.value_or(mix ? kMixDepth : 1);
  if (size * depth > kMaxBufferBytes) {
    throw Failure(ExitCode::kUsage, "--size times --depth may be at most 4 GiB");
  }
  EventLoop loop{std::chrono::microseconds(options.poll_us)};
  Client client = connect(options.target, {.loop = &loop,
                                           .credits = std::min(depth, transport::kMaxCredits),
                                           .segment_bytes = mix ? kMixSegmentBytes : 0});
  Load load(loop, client, op, size, depth);
  if (options.null_procedure) load.call_instead(*options.null_procedure);
  const Load::Run whole_check{.calls = depth, .check_all = true};
  checked(load.run(whole_check));  // This also warms up the credits and the buffers.
  const std::uint64_t earlier_waits = client.statistics().credit_waits;
  LoadResult result =
      checked(load.run({.time = std::chrono::duration_cast<std::chrono::nanoseconds>(
                            std::chrono::duration<double>(options.seconds))}));
  const std::uint64_t credit_waits = client.statistics().credit_waits - earlier_waits;
  checked(load.run(whole_check));

  const double seconds = std::chrono::duration<double>(result.time).count();
  Json report{{"op", options.op},
              {"size", size},
              {"depth", depth},
              {"seconds", seconds},
              {"calls", result.latencies.count()},
              {"calls_per_s", static_cast<double>(result.latencies.count()) / seconds},
              {"bytes_per_s", static_cast<double>(result.bytes) / seconds},
              {"credit_waits", credit_waits},
              {"latency_us", percentiles(result.latencies)}};
  for (std::size_t i = 1; mix && i < result.latencies_by_op.size(); ++i) {
    report["latency_us_by_op"][std::string(kOpNames[i])] = percentiles(result.latencies_by_op[i]);
  }
  return report;
}

void bench(const BenchOptions& options) {
  const Json report = measure(options);
  if (options.json) return fmt::print("{}\n", report.dump());
  print_text(report);
}

}  // namespace rdmarpc::cli
