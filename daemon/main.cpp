#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "config/config.h"
#include "daemon/services/test_service.h"

namespace rdmarpc {
namespace {

using namespace std::chrono_literals;

constexpr auto kStopGrace = 2s;

void forward_log(LogLevel level, std::string_view message) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  spdlog::log(kLevels.at(static_cast<std::size_t>(level)), "{}", message);
}

/// The soft limits suit programs that use select() and pin nothing.
void raise_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

/// Before any thread starts, so that all inherit the mask and only sigwait() takes the signals.
sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

int serve(const config::Config& config) {
  const sigset_t stop_signals = block_stop_signals();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  raise_limits();

  Server server({.poll_time = std::chrono::microseconds(config.poll_us),
                 .credits = config.credits,
                 .log = forward_log});
  const auto test_service = services::make_test_service(server);
  std::vector<std::string> bound;
  for (const std::string& url : config.listen) {
    Result<std::string> listening = server.listen(url);
    if (!listening) {
      spdlog::error("{}", listening.error().message);
      server.stop();
      return listening.error().kind == ErrorKind::kInvalid ? 2 : 1;
    }
    bound.push_back(*std::move(listening));
  }
  for (const std::string& url : bound) spdlog::info("listening on {}", url);

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
  server.stop(kStopGrace);
  spdlog::info("stopped after {} calls", server.statistics().calls);
  return 0;
}

}  // namespace
}  // namespace rdmarpc

int main(int argc, char** argv) try {
  spdlog::set_default_logger(spdlog::stderr_color_mt("rdmarpcd"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
  const auto parsed = rdmarpc::config::parse_flags(argc, argv);
  if (const auto* const exit = std::get_if<rdmarpc::config::Exit>(&parsed)) return exit->code;
  const auto& config = std::get<rdmarpc::config::Config>(parsed);
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  return rdmarpc::serve(config);
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  return 1;
}
