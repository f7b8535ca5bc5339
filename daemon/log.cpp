#include "daemon/log.h"

#include <spdlog/sinks/dist_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "proto/text.h"

namespace rdmarpc {

namespace {

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
std::atomic<bool> has_journal = false;

/// Whatever bytes a message has, the log gets one line of text.
class PrintableSink final : public spdlog::sinks::dist_sink_mt {
 public:
  explicit PrintableSink(spdlog::sink_ptr sink) { add_sink(std::move(sink)); }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string text = printable({message.payload.data(), message.payload.size()});
    spdlog::details::log_msg escaped = message;
    escaped.payload = text;
    spdlog::sinks::dist_sink_mt::sink_it_(escaped);
  }
};

void log_to(spdlog::sink_ptr sink) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(
      "rdmarpcd", std::make_shared<PrintableSink>(std::move(sink))));
}

}  // namespace

void open_log() {
  // A child of another service inherits the variable, and may have another standard error.
  const char* const journal = secure_getenv("JOURNAL_STREAM");
  if (struct stat own{}; journal != nullptr && fstat(STDERR_FILENO, &own) == 0 &&
                         fmt::format("{}:{}", own.st_dev, own.st_ino) == journal) {
    has_journal = true;
    return log_to(std::make_shared<spdlog::sinks::systemd_sink_mt>());
  }
  log_to(std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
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
