#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdmarpc::cli {

struct TopOptions {
  std::string admin_socket;
  double interval_s = 1;
  std::optional<std::uint32_t> count;
  double timeout_s = 10;
  bool json = false;
};

/// Shows the rates of the local daemon's clients and exports, the busiest first.
void top(const TopOptions& options);

}  // namespace rdmarpc::cli
