#include "cli/bench.h"

#include <fmt/core.h>

#include <future>
#include <latch>
#include <nlohmann/json.hpp>

#include "cli/file_load.h"
#include "proto/bytes.h"
#include "transport/url.h"

namespace rdmarpc::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 5> kOpNames{"null", "read", "write", "metadata", "mix"};
constexpr std::array<std::string_view, 4> kFileOpNames{"stat", "read", "write", "create"};
constexpr std::size_t kManyFilesBytes = 4 * kKiB;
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

/// The load, or one thread's share of it.
struct Shape {
  std::size_t size = 0;
  std::uint32_t depth = 1;
  std::uint32_t connections = 1;
  std::uint32_t thread = 0;
};

Shape shape_of(const BenchOptions& options, std::size_t size, std::uint32_t usual_depth) {
  const Shape shape{size, options.depth.value_or(std::max(usual_depth, options.threads)),
                    options.connections.value_or(options.threads)};
  if (shape.depth < options.threads || shape.connections < options.threads)
    throw Failure(ExitCode::kUsage, "--depth and --connections must each be at least --threads");
  if (size * shape.depth > kMaxBufferBytes)
    throw Failure(ExitCode::kUsage, "--size times --depth may be at most 4 GiB");
  return shape;
}

/// Lets the threads begin to measure together. One that fails before that holds up no other.
class StartingLine {
 public:
  explicit StartingLine(std::latch& all) : all_(&all) {}
  StartingLine(const StartingLine&) = delete;
  StartingLine& operator=(const StartingLine&) = delete;
  ~StartingLine() {
    if (all_ != nullptr) all_->count_down();
  }
  void wait() { std::exchange(all_, nullptr)->arrive_and_wait(); }

 private:
  std::latch* all_;
};

struct Measured {
  LoadResult result;
  std::uint64_t credit_waits = 0;
};

template <typename AnyLoad>
Measured run_load(AnyLoad& load, const Client& client, const Shape& share, double seconds,
                  StartingLine& line) {
  const Load::Run whole_check{.calls = share.depth, .check_all = true};
  checked(load.run(whole_check));  // This also warms up the credits and the buffers.
  const std::uint64_t earlier_waits = client.statistics().credit_waits;
  line.wait();
  Measured measured{checked(load.run({.time = std::chrono::duration_cast<std::chrono::nanoseconds>(
                                          std::chrono::duration<double>(seconds))})),
                    client.statistics().credit_waits - earlier_waits};
  checked(load.run(whole_check));
  if (share.thread == 0) warn_of_lost_addresses(client);
  return measured;
}

/// Each thread has a loop and a client of its own. `run` takes its share and its StartingLine.
template <typename Run>
Measured on_threads(std::uint32_t threads, const Shape& whole, const Run& run) {
  std::latch all(threads);
  const auto run_share = [&](std::uint32_t thread, std::unique_ptr<StartingLine> line) {
    return run(Shape{whole.size, (whole.depth + thread) / threads,
                     (whole.connections + thread) / threads, thread},
               *line);
  };
  std::vector<std::future<Measured>> others;
  std::vector<std::unique_ptr<StartingLine>> lines(threads);
  for (auto& line : lines) line = std::make_unique<StartingLine>(all);
  for (std::uint32_t thread = 1; thread < threads; ++thread)
    others.push_back(std::async(std::launch::async, run_share, thread, std::move(lines[thread])));
  Measured sum = run_share(0, std::move(lines[0]));
  for (std::future<Measured>& other : others) {
    const Measured part = other.get();
    sum.credit_waits += part.credit_waits;
    sum.result.time = std::max(sum.result.time, part.result.time);
    sum.result.bytes += part.result.bytes;
    sum.result.latencies.merge(part.result.latencies);
    for (std::size_t op = 0; op < part.result.latencies_by_op.size(); ++op)
      sum.result.latencies_by_op.at(op).merge(part.result.latencies_by_op.at(op));
  }
  return sum;
}

Json report_of(std::string_view op, const BenchOptions& options, const Shape& shape,
               Measured& measured) {
  LoadResult& result = measured.result;
  const double seconds = std::chrono::duration<double>(result.time).count();
  return {{"op", op},
          {"size", shape.size},
          {"depth", shape.depth},
          {"connections", shape.connections},
          {"threads", options.threads},
          {"seconds", seconds},
          {"calls", result.latencies.count()},
          {"calls_per_s", static_cast<double>(result.latencies.count()) / seconds},
          {"bytes_per_s", static_cast<double>(result.bytes) / seconds},
          {"credit_waits", measured.credit_waits},
          {"latency_us", percentiles(result.latencies)}};
}

Json measure_calls(const BenchOptions& options) {
  const std::string name = options.op.empty() ? "null" : options.op;
  if (std::ranges::count(kOpNames, name) == 0 || options.files || options.mount_port != 0) {
    throw Failure(ExitCode::kUsage,
                  "stat, create, --files and --mount-port need a URL with an /absolute/path");
  }
  const auto op = static_cast<Op>(std::ranges::find(kOpNames, name) - kOpNames.begin());
  const bool mix = op == Op::kMix;
  if (op == Op::kNull && options.size.value_or(0) > 0)
    throw Failure(ExitCode::kUsage, "--size needs --op read, write or mix");
  const std::size_t size = op == Op::kNull ? 0 : options.size.value_or(mix ? kMixBytes : kMiB);
  const Shape shape = shape_of(options, size, mix ? kMixDepth : 1);
  Measured measured =
      on_threads(options.threads, shape, [&](const Shape& share, StartingLine& line) {
        EventLoop loop{std::chrono::microseconds(options.poll_us)};
        Client client =
            connect(options.target, {.loop = &loop,
                                     .connections = share.connections,
                                     .credits = std::min(share.depth, transport::kMaxCredits),
                                     .segment_bytes = mix ? kMixSegmentBytes : 0});
        Load load(loop, client, op, size, share.depth);
        if (options.null_procedure) load.call_instead(*options.null_procedure);
        return run_load(load, client, share, options.seconds, line);
      });
  Json report = report_of(name, options, shape, measured);
  auto& by_op = measured.result.latencies_by_op;
  for (std::size_t i = 1; mix && i < by_op.size(); ++i)
    report["latency_us_by_op"][std::string(kOpNames[i])] = percentiles(by_op[i]);
  return report;
}

Json measure_files(const BenchOptions& options) {
  const nfs::Location location = nfs::Location::parse(options.target.url).value();
  const std::string name = options.op.empty() ? "read" : options.op;
  const auto* const found = std::ranges::find(kFileOpNames, name);
  if (found == kFileOpNames.end())
    throw Failure(ExitCode::kUsage, "with a path, --op is stat, read, write or create");
  const auto op = static_cast<FileOp>(found - kFileOpNames.begin());
  const bool transfers = op == FileOp::kRead || op == FileOp::kWrite;
  if (transfers ? options.size == 0U : options.size.has_value())
    throw Failure(ExitCode::kUsage, "--size needs --op read or write, and at least a byte");
  if (op == FileOp::kCreate && options.files)
    throw Failure(ExitCode::kUsage, "create takes no --files: it makes as many as it can");
  const std::uint32_t files = options.files.value_or(1);
  Shape shape = shape_of(
      options, transfers ? options.size.value_or(files > 1 ? kManyFilesBytes : kMiB) : 0, 1);
  const RemoteOptions remote{options.target.timeout_s, options.mount_port};
  FileSet set(location, remote, op, files, shape.size);
  shape.size = set.transfer_bytes();
  Measured measured =
      on_threads(options.threads, shape, [&](const Shape& share, StartingLine& line) {
        EventLoop loop{std::chrono::microseconds(options.poll_us)};
        nfs::MountOptions mounting = mount_options(remote);
        ClientOptions& client = mounting.client;
        client.loop = &loop;
        client.connections = share.connections;
        client.credits = std::clamp(share.depth, client.credits, transport::kMaxCredits);
        const auto mount = nfs::AsyncMount::connect(location, mounting, {.time = {}}).value();
        FileLoad load(loop, mount, set, share.depth, share.thread);
        return run_load(load, mount.client(), share, options.seconds, line);
      });
  set.remove();
  Json report = report_of(name, options, shape, measured);
  if (op != FileOp::kCreate) report["files"] = files;
  return report;
}

/// A slash alone is none.
bool has_path(std::string_view url) {
  const std::string_view before_query = url.substr(0, url.find('?'));
  const std::size_t scheme_end = before_query.find("://");
  return scheme_end != std::string_view::npos &&
         before_query.find('/', scheme_end + 3) < before_query.size() - 1;
}

}  // namespace

Json measure(const BenchOptions& options) {
  return has_path(options.target.url) ? measure_files(options) : measure_calls(options);
}

void bench(const BenchOptions& options) {
  const Json report = measure(options);
  if (options.json) return fmt::print("{}\n", report.dump());
  print_text(report);
}

}  // namespace rdmarpc::cli
