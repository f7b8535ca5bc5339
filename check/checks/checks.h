// The groups of checks. To add a check, add a row to its group, a fault that fails it to
// tests/check/faults.py, and a line to docs/check.md.
#pragma once

#include "check/files.h"
#include "check/finding.h"

namespace rdmarpc::check {

enum class Needs : std::uint8_t { kNothing, kPath, kFaults, kPathAndFaults };

struct Check {
  std::string_view name;
  Citation citation;
  Needs needs = Needs::kNothing;
  std::string_view sent;
  /// Makes its own connections. Returns what it saw if that passes, and otherwise throws.
  std::string (*run)(Session&) = nullptr;

  [[nodiscard]] bool needs_path() const {
    return needs == Needs::kPath || needs == Needs::kPathAndFaults;
  }
  [[nodiscard]] bool needs_faults() const { return needs >= Needs::kFaults; }
};

using Checks = std::vector<Check>;

/// Read as version 1, it would allow the largest sizes.
Data private_data_of_unknown_version();

Checks connection_checks();
Checks long_message_checks();
Checks invalidation_checks();
Checks read_chunk_checks();
Checks write_chunk_checks();
Checks reply_chunk_checks();
Checks read_depth_checks();
Checks bad_header_checks();
Checks bad_chunk_checks();

}  // namespace rdmarpc::check
