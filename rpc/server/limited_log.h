#pragma once

#include <rdmarpc/server.h>

#include "transport/loop/loop.h"

namespace rdmarpc::detail {

/// Passes messages on, but not a flood. Each level has its own allowance, so that warnings cannot
/// crowd out an error. For the loop's thread.
class LimitedLog {
 public:
  LimitedLog(transport::Loop& loop, std::function<void(LogLevel, std::string_view)> sink)
      : sink_(std::move(sink)), period_(loop, [this] { end_period(); }) {}

  void write(LogLevel level, std::string_view message);
  /// It is silent afterwards, and any thread may destroy it.
  void close();

 private:
  void end_period();

  std::function<void(LogLevel, std::string_view)> sink_;
  std::array<std::uint64_t, 4> counts_{};
  bool closed_ = false;
  transport::Timer period_;
};

}  // namespace rdmarpc::detail
