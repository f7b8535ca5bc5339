#include "cli/ping.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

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

/// The range that the server gives if it lacks `version`. Throws if it lacks the whole program.
std::optional<Rejection> mismatch(Client& client, std::uint32_t program, std::uint32_t version) {
  const Result<Reply> reply = client.call(client.prepare({program, version, 0}));
  if (reply) return std::nullopt;
  const std::optional<Rejection>& why = reply.error().rejection;
  if (why && why->status == Status::kProgMismatch) return why;
  throw Failure(reply.error());
}

/// As rpcinfo does: a version that is not served gives the range, in which there may be gaps.
std::vector<std::uint32_t> find_versions(Client& client, const Procedure& preferred) {
  constexpr std::uint64_t kMostTried = 256;
  std::optional<Rejection> range = mismatch(client, preferred.program, preferred.version);
  std::set<std::uint32_t> found;
  if (!range) {
    found.insert(preferred.version);
    const Result<Reply> reply = client.call(client.prepare({preferred.program, UINT32_MAX, 0}));
    if (!reply) range = reply.error().rejection;
    if (!range || range->status != Status::kProgMismatch) return {preferred.version};
  }
  const std::uint64_t last = std::min<std::uint64_t>(range->high, range->low + kMostTried - 1);
  for (std::uint64_t next = range->low; next <= last; ++next) {
    const auto version = static_cast<std::uint32_t>(next);
    if (client.call(client.prepare({preferred.program, version, 0}))) found.insert(version);
  }
  if (found.empty()) {
    throw Failure(ExitCode::kWrongProgram,
                  fmt::format("the server names versions {} to {}, and answers for none of them",
                              range->low, range->high));
  }
  return {found.begin(), found.end()};
}

}  // namespace

void ping(const PingOptions& options) {
  EventLoop loop;
  Client client = connect(options.target, {.loop = &loop, .credits = 1024});
  Procedure procedure = options.procedure;
  std::vector<std::uint32_t> versions{procedure.version};
  if (options.finds_versions) versions = find_versions(client, procedure);
  if (std::ranges::count(versions, procedure.version) == 0) procedure.version = versions.back();

  std::vector<double> times_us;
  for (std::uint32_t i = 0; i < options.count; ++i) {
    const auto start = std::chrono::steady_clock::now();
    client.call(client.prepare(procedure)).value();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    times_us.push_back(time.count());
  }
  const ConnectionInfo info = client.info().value_or(ConnectionInfo());
  const std::uint32_t credits = client.statistics().credits;
  const auto [fastest, slowest] = std::ranges::minmax(times_us);
  const double mean = std::reduce(times_us.begin(), times_us.end()) / options.count;

  if (options.json) {
    nlohmann::ordered_json out = to_json(info, credits);
    out.update({{"program", procedure.program},
                {"version", procedure.version},
                {"replies", options.count},
                {"latency_us", {{"min", fastest}, {"mean", mean}, {"max", slowest}}}});
    if (options.finds_versions) out["versions"] = versions;
    return fmt::print("{}\n", out.dump());
  }
  fmt::print("{}://{} answers for program {}, version{} {}\n", info.scheme, info.peer,
             procedure.program, versions.size() > 1 ? "s" : "", fmt::join(versions, ", "));
  print_negotiated(info, credits);
  fmt::print("{} {}; round trip min {:.1f}, mean {:.1f}, max {:.1f} us\n", options.count,
             options.count == 1 ? "reply" : "replies", fastest, mean, slowest);
}

}  // namespace rdmarpc::cli
