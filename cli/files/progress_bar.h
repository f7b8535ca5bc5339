#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace rdmarpc::cli {

/// Draws on standard error if that is a terminal, and wipes itself when it is destroyed.
class ProgressBar {
 public:
  explicit ProgressBar(std::optional<std::uint64_t> total_bytes);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::uint64_t done_bytes);
  /// Clears the line, for a message.
  void wipe() const;

 private:
  std::optional<std::uint64_t> total_bytes_;
  bool on_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace rdmarpc::cli
