#include "daemon/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

namespace rdmarpc {

namespace {

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
std::atomic<bool> has_journal = false;

}  // namespace

void open_log() {
  // A child of another service inherits the variable, and may have another standard error.
  const char* const journal = secure_getenv("JOURNAL_STREAM");
  if (struct stat own{}; journal != nullptr && fstat(STDERR_FILENO, &own) == 0 &&
                         fmt::format("{}:{}", own.st_dev, own.st_ino) == journal) {
    has_journal = true;
    return spdlog::set_default_logger(spdlog::systemd_logger_mt("rdmarpcd"));
  }
  spdlog::set_default_logger(spdlog::stderr_color_mt("rdmarpcd"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
}

void log_from_signal(std::string_view line) {
  for (const std::string_view part : {std::string_view(has_journal ? "<3>" : "error: "), line}) {
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  }
}

void forward_log(LogLevel level, std::string_view message) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  spdlog::log(kLevels.at(static_cast<std::size_t>(level)), "{}", message);
}

}  // namespace rdmarpc
