#pragma once

#include <optional>

#include "cli/command.h"

namespace rdmarpc::cli {

struct BenchOptions {
  Target target{};
  std::string op = "null";
  std::optional<std::uint64_t> size{};
  std::optional<std::uint32_t> depth{};
  double seconds = 3;
  std::uint32_t poll_us = 0;
  bool json = false;
};

/// Measures rate, bandwidth and round-trip latency.
void bench(const BenchOptions& options);

}  // namespace rdmarpc::cli
