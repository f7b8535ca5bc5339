#include "cli/check/report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/check/this_host.h"
#include "cli/command.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

using Json = nlohmann::ordered_json;
using check::Verdict;

Json outcome_as_json(const check::Outcome& outcome) {
  Json out{{"name", outcome.name}, {"result", "pass"}};
  if (outcome.verdict == Verdict::kSkipped) out["result"] = "skipped";
  if (outcome.failed()) {
    out["result"] = "fail";
    out["failure"] = outcome.verdict == Verdict::kBrokenMust ? "must" : "weakness";
  }
  out.update({{"rfc", outcome.citation.rfc},
              {"section", outcome.citation.section},
              {"sent", outcome.sent},
              {"seen", outcome.seen}});
  return out;
}

Json count_verdicts(const std::vector<check::Outcome>& outcomes) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(outcomes, verdict, &check::Outcome::verdict);
  };
  return {{"pass", count(Verdict::kPass)},
          {"skipped", count(Verdict::kSkipped)},
          {"must", count(Verdict::kBrokenMust)},
          {"weakness", count(Verdict::kWeakness)}};
}

std::string describe_device(const Json& device) {
  std::string text = device["name"];
  if (device.contains("problem")) return text + ": " + device["problem"].get<std::string>();
  for (const auto& [key, label] : {std::pair{"pci_id", "PCI"}, {"firmware", "firmware"}}) {
    const std::string value = device[key];
    if (!value.empty()) text += fmt::format(", {} {}", label, value);
  }
  text += device["memory_windows"] ? ", with memory windows" : ", without memory windows";
  for (const Json& port : device["ports"]) {
    text += fmt::format("; port {} is {}, {}", port["number"].dump(),
                        port["link_layer"].get<std::string>(), port["state"].get<std::string>());
  }
  return text;
}

std::string describe_bench(const Json& run) {
  if (run.contains("error")) return "failed: " + run["error"].get<std::string>();
  const auto size = run["size"].get<double>();
  return fmt::format("{}{}, depth {}: {:.0f} calls/s, {}p50 {:.1f} us",
                     run["op"].get<std::string>(), size > 0 ? " of " + human_bytes(size) : "",
                     run["depth"].dump(), run["calls_per_s"].get<double>(),
                     size > 0 ? human_bytes(run["bytes_per_s"].get<double>()) + "/s, " : "",
                     run["latency_us"]["p50"].get<double>());
}

}  // namespace

void print_outcome(const check::Outcome& outcome) {
  constexpr std::array<std::string_view, 4> kWords{"pass", "skipped", "fail: MUST",
                                                   "fail: weakness"};
  fmt::print("{:<15}RFC {} {:<8}{}: {} -> {}\n",
             kWords.at(static_cast<std::size_t>(outcome.verdict)), outcome.citation.rfc,
             outcome.citation.section, outcome.name, outcome.sent, outcome.seen);
  std::ignore = std::fflush(stdout);  // A signal may end the program before it does so itself.
}

Json make_report(const std::string& url, const check::Summary& summary,
                 const std::vector<check::Outcome>& outcomes) {
  Json checks = Json::array();
  for (const check::Outcome& outcome : outcomes) checks.push_back(outcome_as_json(outcome));
  return {{"url", url},
          {"program", summary.null_procedure.program},
          {"version", summary.null_procedure.version},
          {"connection", summary.connection},
          {"checks", checks},
          {"counts", count_verdicts(outcomes)},
          {"versions", host_versions()},
          {"devices", host_devices()},
          {"bench", Json::array()}};
}

void print_ending(const Json& report) {
  const auto line = [](std::string_view label, const std::string& text) {
    fmt::print("{:<12}{}\n", label, printable(text));
  };
  const Json& count = report["counts"];
  fmt::print("\n{} passed, {} skipped, {} broke a MUST, {} showed a weakness\n\n",
             count["pass"].dump(), count["skipped"].dump(), count["must"].dump(),
             count["weakness"].dump());
  line("server", fmt::format("{}, program {}, version {}", report["url"].get<std::string>(),
                             report["program"].dump(), report["version"].dump()));
  line("connection", report["connection"]);
  const Json& versions = report["versions"];
  line("this host",
       fmt::format("rdmarpc {}, Linux {} on {}, {}", versions["rdmarpc"].get<std::string>(),
                   versions["kernel"].get<std::string>(), versions["machine"].get<std::string>(),
                   versions["libibverbs"].get<std::string>()));
  if (report["devices"].empty()) line("device", "none");
  for (const Json& device : report["devices"]) line("device", describe_device(device));
  for (const Json& run : report["bench"]) line("bench", describe_bench(run));
}

}  // namespace rdmarpc::cli
