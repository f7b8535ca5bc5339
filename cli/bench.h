#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "cli/command.h"

namespace rdmarpc::cli {

struct BenchOptions {
  Target target{};
  std::string op{};  ///< By default null, or read for a URL with a path.
  std::optional<std::uint64_t> size{};
  std::optional<std::uint32_t> depth{};
  double seconds = 3;
  std::uint32_t poll_us = 0;
  bool json = false;
  std::optional<Procedure> null_procedure{};  ///< In place of the test program's.
  std::optional<std::uint32_t> connections{};
  std::uint32_t threads = 1;
  std::optional<std::uint32_t> files{};
  std::uint16_t mount_port = 0;
};

/// Measures rate, bandwidth and round-trip latency.
void bench(const BenchOptions& options);
/// The same, but it returns what --json would print.
nlohmann::ordered_json measure(const BenchOptions& options);

}  // namespace rdmarpc::cli
