#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "daemon/daemon.h"
#include "daemon/log.h"
#include "daemon/memory_limits.h"
#include "daemon/placement.h"

namespace rdmarpc {
namespace {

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
sigset_t block_signals() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(signal, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

int run(int argc, char** argv) {
  bound_thread_memory();
  const auto parsed = config::parse_flags(argc, argv);
  if (const auto* const exit = std::get_if<config::Exit>(&parsed)) return exit->code;
  const auto& first = std::get<config::Config>(parsed);
  spdlog::set_level(spdlog::level::from_str(first.log_level));
  sigset_t signals = block_signals();
  raise_limits();
  move_to_cpus(first);

  const Daemon daemon(first, [&] {
    return std::get<config::Config>(config::parse_flags(argc, argv, config::Occasion::kReload));
  });
  sigdelset(&signals, SIGHUP);
  int signal = 0;
  sigwait(&signals, &signal);
  spdlog::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
  return 0;
}

}  // namespace
}  // namespace rdmarpc

int main(int argc, char** argv) try {
  rdmarpc::open_log();
  return rdmarpc::run(argc, argv);
} catch (const rdmarpc::Exception& error) {
  spdlog::error("{}", error.what());
  return error.error().kind == rdmarpc::ErrorKind::kInvalid ? 2 : 1;
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  return 1;
}
