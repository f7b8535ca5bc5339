// simulate FIRST [COUNT]   runs seeds until one fails. Without a count, it tells one seed's story.
#include <fmt/format.h>

#include <set>

#include "tests/sim/scenario.h"

namespace {

/// A run this long in which one of these never happened has not tested it.
constexpr std::uint32_t kSeedsForAll = 300;
constexpr auto kFaults =
    std::to_array<std::string_view>({"cuts during set-up",
                                     "cuts during a Send",
                                     "cuts during a Read",
                                     "cuts during a Write",
                                     "cuts during revocation",
                                     "cuts during a wait",
                                     "silent cuts during a Read",
                                     "stalls",
                                     "restarts",
                                     "lost devices",
                                     "changes of the grant",
                                     "calls that timed out",
                                     "calls that were cancelled",
                                     "resends",
                                     "answers from the reply cache",
                                     "late accesses refused",
                                     "peers dropped for stalling",
                                     "calls that ran on two servers",
                                     "calls lost with their address",
                                     "addresses that came back",
                                     "reverse calls that succeeded",
                                     "reverse calls that timed out",
                                     "reverse calls that were cancelled",
                                     "reverse calls lost with their connection",
                                     "calls that waited for a reverse call",
                                     "full reverse windows"});

}  // namespace

int main(int argc, char** argv) try {
  using namespace rdmarpc::sim;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::uint32_t first = std::stoul(arguments.at(0));
  const std::uint32_t count = argc > 2 ? std::stoul(arguments[1]) : 1;
  Tally tally;
  for (std::uint32_t seed = first; seed < first + count; ++seed) {
    Verdict verdict = run_scenario(seed, tally, argc == 2);
    if (Tally ignored;
        seed % 50 == 0 && run_scenario(seed, ignored, false).digest != verdict.digest) {
      verdict.violations.emplace_back("a second run differed");
    }
    if (verdict.violations.empty()) continue;
    fmt::print("seed {} failed: {}\n", seed,
               fmt::join(std::set(verdict.violations.begin(), verdict.violations.end()), "; "));
    return 1;
  }
  for (const auto& [what, times] : tally) fmt::print("{:>10} {}\n", times, what);
  for (const std::string_view fault : kFaults) {
    if (count < kSeedsForAll || tally[std::string(fault)] > 0) continue;
    fmt::print("there were no {}\n", fault);
    return 1;
  }
  fmt::print("{} seeds passed\n", count);
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "usage: simulate FIRST [COUNT] (%s)\n", error.what());
  return 2;
}
