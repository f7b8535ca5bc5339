#pragma once

#include <atomic>
#include <functional>

#include "cli/command.h"

namespace rdmarpc::cli {

/// The failures that concern one file each, after which a command goes on. For any thread.
class Setbacks {
 public:
  /// `before_printing` clears the terminal's line.
  explicit Setbacks(std::function<void()> before_printing = {})
      : before_printing_(std::move(before_printing)) {}

  /// Prints and counts such a failure. Any other, such as a lost server, passes through.
  void attempt(const std::function<void()>& action);
  [[nodiscard]] std::uint64_t count() const { return count_; }
  void throw_if_any(std::string_view summary) const;

 private:
  std::function<void()> before_printing_;
  std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace rdmarpc::cli
