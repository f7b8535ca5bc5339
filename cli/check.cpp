#include "cli/check.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "check/check.h"
#include "cli/bench.h"
#include "cli/check/report.h"
#include "cli/files/description.h"
#include "cli/files/work_directory.h"
#include "daemon/test_program/test_file.h"
#include "proto/text.h"
#include "transport/url.h"

namespace rdmarpc::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint32_t kNfsProgram = 100003;
constexpr double kShortBenchSeconds = 0.5;

/// Nothing for a URL that names only a server.
std::optional<nfs::Location> location_in(std::string_view url) {
  const std::string_view before_query = url.substr(0, url.find('?'));
  const std::size_t host = before_query.find("://");
  if (host == std::string_view::npos || before_query.find('/', host + 3) == std::string_view::npos)
    return std::nullopt;
  return nfs::Location::parse(url).value();
}

std::vector<Procedure> candidates(const CheckOptions& options, bool has_path) {
  if (options.program) return {{*options.program, options.version, 0}};
  if (has_path) return {{kNfsProgram, 3, 0}};
  return {test_program::test_procedure(TEST_NULL), {kNfsProgram, 3, 0}, {kNfsProgram, 4, 0}};
}

bool has_test_program(const Target& target) {
  Client client = connect(target);
  return static_cast<bool>(client.call(client.prepare(test_program::test_procedure(TEST_NULL))));
}

/// Only the test program moves bulk data without files. A failure is the last entry.
Json short_bench(const Target& target, const Procedure& null_procedure) {
  Json runs = Json::array();
  try {
    const auto add = [&](const char* op, std::uint32_t depth, std::optional<Procedure> null) {
      runs.push_back(measure({.target = target,
                              .op = op,
                              .depth = depth,
                              .seconds = kShortBenchSeconds,
                              .null_procedure = null}));
    };
    for (const std::uint32_t depth : {1U, 32U}) add("null", depth, null_procedure);
    if (!has_test_program(target)) return runs;
    for (const char* op : {"read", "write"}) add(op, 2, std::nullopt);
  } catch (const std::runtime_error& failure) {
    runs.push_back({{"error", printable(failure.what())}});
  }
  return runs;
}

check::Plan plan_for(const CheckOptions& options, const std::optional<nfs::Location>& location) {
  ClientOptions timeouts;
  set_timeouts(timeouts, options.remote.timeout_s);
  check::Plan plan{.url = location ? location->server : options.url,
                   .candidates = candidates(options, location.has_value()),
                   .faults = options.faults,
                   .only = options.only,
                   .timeout = timeouts.call_timeout,
                   .poll = PostponedSignals::check};
  if (!transport::parse_url(plan.url).value().scheme->is_rdma())
    throw Failure(ExitCode::kUsage, "check is for RPC-over-RDMA, which this scheme does not carry");
  return plan;
}

}  // namespace

void check_server(const CheckOptions& options) {
  const std::optional<nfs::Location> location = location_in(options.url);
  check::Plan plan = plan_for(options, location);
  std::optional<WorkDirectory> directory;
  if (location) {
    // The directory is this user's own, so no other group matters.
    plan.directory = {directory.emplace(*location, options.remote).handle(),
                      {.uid = geteuid(), .gid = getegid()}};
  }
  std::vector<check::Outcome> outcomes;
  const check::Summary summary = check::run(plan, [&](const check::Outcome& outcome) {
    outcomes.push_back(outcome);
    if (!options.json) print_outcome(outcome);
  });
  const bool is_tidy = !directory || directory->remove();
  directory.reset();

  Json report = make_report(options.url, summary, outcomes);
  if (options.only.empty() && summary.still_answers)
    report["bench"] = short_bench({plan.url, options.remote.timeout_s}, summary.null_procedure);
  if (options.json) {
    print_json(report);
  } else {
    print_ending(report);
  }

  std::ignore = std::fflush(stdout);  // So that the message below comes last.
  if (const auto failed = std::ranges::count_if(outcomes, &check::Outcome::failed); failed > 0)
    throw Failure(ExitCode::kFailed,
                  fmt::format("{} of {} checks failed", failed, outcomes.size()));
  if (!report["bench"].empty() && report["bench"].back().contains("error"))
    throw Failure(ExitCode::kFailed, "the bench failed");
  if (!is_tidy) throw Failure(ExitCode::kFailed, "the checks' directory was not removed");
}

}  // namespace rdmarpc::cli
