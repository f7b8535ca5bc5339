#pragma once

#include "cli/files/remote.h"

namespace rdmarpc::cli {

struct CheckOptions {
  std::string url;
  RemoteOptions remote{.timeout_s = 10};
  std::optional<std::uint32_t> program{};
  std::uint32_t version = 1;
  std::vector<std::string> only{};
  bool faults = false;
  bool json = false;
};

/// Runs the checks, and ends with what the owner of an adapter can send us as a report.
void check_server(const CheckOptions& options);

}  // namespace rdmarpc::cli
