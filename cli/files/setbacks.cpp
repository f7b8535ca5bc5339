#include "cli/files/setbacks.h"

#include <fmt/core.h>

namespace rdmarpc::cli {

void Setbacks::attempt(const std::function<void()>& action) try {
  action();
} catch (const Failure& failure) {
  if (failure.code() != ExitCode::kFailed) throw;
  if (before_printing_) before_printing_();
  fmt::print(stderr, "rdmarpc: {}\n", failure.what());
  ++count_;
}

void Setbacks::throw_if_any(std::string_view summary) const {
  if (count_ == 0) return;
  throw Failure(ExitCode::kFailed,
                fmt::format("{}: {} {}", summary, count(), count() == 1 ? "error" : "errors"));
}

}  // namespace rdmarpc::cli
