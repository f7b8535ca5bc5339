#include "cli/ping.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>

namespace rdmarpc::cli {
namespace {

const char* on_off(bool value) { return value ? "on" : "off"; }

void print_negotiated(const ConnectionInfo& info, std::uint32_t credits) {
  if (!info.is_rdma()) return;
  if (!info.device.empty()) fmt::print("  device               {}\n", info.device);
  if (info.mpa_revision != 0) {
    fmt::print("  MPA revision         {}\n", info.mpa_revision);
    fmt::print("  CRC                  {}\n", on_off(info.crc));
  }
  fmt::print("  inline call, reply   {}, {} bytes\n", info.inline_call_bytes,
             info.inline_reply_bytes);
  fmt::print("  Read depth (IRD)     {}\n", info.read_depth);
  fmt::print("  remote invalidation  {}\n", on_off(info.remote_invalidation));
  fmt::print("  credits              {}\n", credits);
}

nlohmann::ordered_json to_json(const ConnectionInfo& info, std::uint32_t credits) {
  nlohmann::ordered_json out{{"scheme", info.scheme}, {"peer", info.peer}};
  if (!info.is_rdma()) return out;
  if (!info.device.empty()) out["device"] = info.device;
  if (info.mpa_revision != 0) out.update({{"mpa_revision", info.mpa_revision}, {"crc", info.crc}});
  out.update({{"inline_call_bytes", info.inline_call_bytes},
              {"inline_reply_bytes", info.inline_reply_bytes},
              {"ird", info.read_depth},
              {"remote_invalidation", info.remote_invalidation},
              {"credits", credits}});
  return out;
}

}  // namespace

void ping(const PingOptions& options) {
  EventLoop loop;
  Client client = connect(options.target, {.loop = &loop, .credits = 1024});
  std::vector<double> times_us;
  for (std::uint32_t i = 0; i < options.count; ++i) {
    const auto start = std::chrono::steady_clock::now();
    client.call(client.prepare(options.procedure)).value();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    times_us.push_back(time.count());
  }
  const ConnectionInfo info = client.info().value_or(ConnectionInfo());
  const std::uint32_t credits = client.statistics().credits;
  const auto [fastest, slowest] = std::ranges::minmax(times_us);
  const double mean = std::reduce(times_us.begin(), times_us.end()) / options.count;

  if (options.json) {
    nlohmann::ordered_json out = to_json(info, credits);
    out.update({{"program", options.procedure.program},
                {"version", options.procedure.version},
                {"replies", options.count},
                {"latency_us", {{"min", fastest}, {"mean", mean}, {"max", slowest}}}});
    return fmt::print("{}\n", out.dump());
  }
  fmt::print("{}://{} answers for program {}, version {}\n", info.scheme, info.peer,
             options.procedure.program, options.procedure.version);
  print_negotiated(info, credits);
  fmt::print("{} {}; round trip min {:.1f}, mean {:.1f}, max {:.1f} us\n", options.count,
             options.count == 1 ? "reply" : "replies", fastest, mean, slowest);
}

}  // namespace rdmarpc::cli
