#pragma once

#include "tests/sim/ledger.h"

namespace rdmarpc::sim {

struct Verdict {
  std::vector<std::string> violations;
  std::size_t digest = 0;
};

/// Runs the production clients and server under the settings, load and faults that `seed` gives.
/// If `verbose`, it prints the faults and the server's log.
Verdict run_scenario(std::uint32_t seed, Tally& tally, bool verbose);

}  // namespace rdmarpc::sim
