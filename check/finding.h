// How a check ends other than by passing. It may do so from any depth, so these throw.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

#include "check/check.h"

namespace rdmarpc::check {

class Finding : public std::runtime_error {
 public:
  Finding(Verdict verdict, const std::string& seen, std::optional<Citation> citation = {})
      : std::runtime_error(seen), verdict_(verdict), citation_(citation) {}

  [[nodiscard]] Verdict verdict() const { return verdict_; }
  /// Nothing if it is the check's own.
  [[nodiscard]] std::optional<Citation> citation() const { return citation_; }

 private:
  Verdict verdict_;
  std::optional<Citation> citation_;
};

template <typename... Args>
[[noreturn]] void broken(fmt::format_string<Args...> seen, Args&&... args) {
  throw Finding(Verdict::kBrokenMust, fmt::format(seen, std::forward<Args>(args)...));
}

/// For a rule that many checks rely on.
template <typename... Args>
[[noreturn]] void broken(Citation rule, fmt::format_string<Args...> seen, Args&&... args) {
  throw Finding(Verdict::kBrokenMust, fmt::format(seen, std::forward<Args>(args)...), rule);
}

template <typename... Args>
[[noreturn]] void weak(fmt::format_string<Args...> seen, Args&&... args) {
  throw Finding(Verdict::kWeakness, fmt::format(seen, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void skip(fmt::format_string<Args...> why, Args&&... args) {
  throw Finding(Verdict::kSkipped, fmt::format(why, std::forward<Args>(args)...));
}

}  // namespace rdmarpc::check
