#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>
#include <ranges>

#include "config/config.h"
#include "daemon/listeners.h"
#include "daemon/rpcbind.h"
#include "daemon/services/nfs/service.h"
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

/// More than one connection has credits, so that its calls on a slow disk never hold up its others.
/// They start only when they are needed.
std::uint32_t worker_limit(const config::Config& config) {
  std::uint32_t credits = std::max(config.credits, 128U);
  for (const std::string& url : config.listen) {
    credits = std::max(credits, proto::parse_url(url).value().tuning.credits.value_or(0));
  }
  return 2 * credits;
}

/// Connections must leave descriptors for the files that calls open.
std::uint32_t connection_limit(const config::Config& config) {
  constexpr rlim_t kForFiles = 2048;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t room = limit.rlim_cur - std::min(limit.rlim_cur / 2, kForFiles);
  if (config.exports.empty() || room >= config.max_connections) return config.max_connections;
  spdlog::info("the limit of {} descriptors allows {} connections", limit.rlim_cur, room);
  return static_cast<std::uint32_t>(room);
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

void announce(const config::Config& config, const std::vector<std::string>& listeners) {
  for (const std::string& url : listeners) spdlog::info("listening on {}", url);
  for (const config::Export& share : config.exports) {
    spdlog::info("exporting {:?}{} to {}; mount it with one of:", share.path,
                 share.read_only ? " read-only" : "",
                 fmt::join(share.clients | std::views::transform(&config::Network::text), ", "));
    for (const std::string& command : mount_commands(listeners, share.path)) {
      spdlog::info("  {}", command);
    }
    if (const std::string_view why = why_unreachable(listeners, share); !why.empty()) {
      spdlog::warn("{:?}: {}", share.path, why);
    }
  }
  spdlog::info("ready");
}

int serve(const config::Config& config) {
  const sigset_t stop_signals = block_stop_signals();
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(signal, SIG_IGN);
  raise_limits();

  // The services come first, since they must outlive the server.
  std::unique_ptr<rdmarpc_test_1_server> test_service;
  std::optional<nfsd::Service> nfs;
  Server server({.poll_time = config.poll_time,
                 .workers = worker_limit(config),
                 .credits = config.credits,
                 .max_call_bytes = static_cast<std::uint32_t>(config.max_call_bytes),
                 .memory_bytes = config.memory_bytes,
                 .max_connections = connection_limit(config),
                 .max_connections_per_address = config.max_connections_per_address,
                 .peer_timeout = config.peer_timeout,
                 .log = forward_log});
  test_service = services::make_test_service(server);
  if (!config.exports.empty()) nfs.emplace(server, config);
  const std::vector<std::string> listeners = open_listeners(server, config);
  std::optional<RpcbindEntries> registered;
  if (nfs && config.rpcbind) registered.emplace(listeners);
  announce(config, listeners);

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
  server.stop(kStopGrace);
  const ServerStatistics totals = server.statistics();
  spdlog::info("stopped after {} calls, {} of them answered from the reply cache", totals.calls,
               totals.reply_cache_hits);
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
} catch (const rdmarpc::Exception& error) {
  spdlog::error("{}", error.what());
  return error.error().kind == rdmarpc::ErrorKind::kInvalid ? 2 : 1;
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  return 1;
}
