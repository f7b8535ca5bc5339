#include "rpc/server/limited_log.h"

#include <fmt/core.h>

#include "proto/text.h"

namespace rdmarpc::detail {
namespace {

constexpr std::uint64_t kMessagesPerPeriod = 20;
constexpr std::chrono::seconds kLogPeriod{10};

}  // namespace

void LimitedLog::write(LogLevel level, std::string_view message) {
  if (!sink_ || closed_) return;
  if (level != LogLevel::kDebug) {
    if (!period_.running()) period_.start(kLogPeriod);
    if (++counts_.at(static_cast<std::size_t>(level)) > kMessagesPerPeriod) return;
  }
  sink_(level, printable(message));
}

void LimitedLog::end_period() {
  for (std::size_t level = 0; level < counts_.size(); ++level) {
    const std::uint64_t count = std::exchange(counts_.at(level), 0);
    if (count <= kMessagesPerPeriod) continue;
    sink_(static_cast<LogLevel>(level),
          fmt::format("{} more messages of this level were left out", count - kMessagesPerPeriod));
  }
}

void LimitedLog::close() {
  transport::had_memory([&] { end_period(); });
  period_.stop();
  closed_ = true;
}

}  // namespace rdmarpc::detail
