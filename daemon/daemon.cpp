#include "daemon/daemon.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "config/changes.h"
#include "config/paths.h"
#include "daemon/listener_sizes.h"
#include "daemon/listeners.h"
#include "daemon/lock_refusal.h"
#include "daemon/log.h"
#include "daemon/memory_limits.h"
#include "daemon/thread_count.h"
#include "proto/text.h"

namespace rdmarpc {
namespace {

using config::Config;

/// Beyond the stop timeout: for handlers that are running, and then for flushing open files.
constexpr std::chrono::seconds kHandlerPatience{2};
constexpr std::chrono::seconds kFlushPatience{30};

/// More than one connection has credits, so that its calls on a slow disk never hold up its others.
/// They start only when they are needed.
std::uint32_t worker_limit(const Config& config) {
  if (config.workers > 0) return config.workers;
  std::uint32_t credits = std::max(config.credits, 128U);
  for (const ListenerSizes& sizes : listener_sizes(config))
    credits = std::max(credits, sizes.credits);
  return 2 * credits;
}

/// Connections must leave descriptors for the files that calls open.
std::uint32_t connection_limit(const Config& config) {
  constexpr rlim_t kForFiles = 2048;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t room = limit.rlim_cur - std::min(limit.rlim_cur / 2, kForFiles);
  if (config.exports.empty() || room >= config.max_connections) return config.max_connections;
  spdlog::info("the limit of {} descriptors allows at most {} connections", limit.rlim_cur, room);
  return static_cast<std::uint32_t>(room);
}

Config within_limits(Config config) {
  const MemoryPlan plan =
      fit_to_limits({config.memory_bytes, worker_limit(config)}, std::max(config.threads, 1U));
  config.memory_bytes = plan.budget_bytes;
  config.workers = plan.workers;
  if (config.pinned_bytes == 0) config.pinned_bytes = default_pinned_bytes(config.memory_bytes);
  explain_pinned_limit(config);
  if (config.threads > 1 && config.workers < 2 * config.threads) {
    spdlog::warn("{} threads share {} workers, so one slow call can hold up a thread's others",
                 config.threads, config.workers);
  }
  return config;
}

ServerOptions options_for(const Config& config) {
  return {.poll_time = config.poll_time,
          .threads = thread_count(config, usable_cores()),
          .workers = config.workers,
          .credits = config.credits,
          .read_depth = config.read_depth,
          .inline_bytes = static_cast<std::uint32_t>(config.inline_bytes),
          .max_call_bytes = static_cast<std::uint32_t>(config.max_call_bytes),
          .memory_bytes = config.memory_bytes,
          .max_connections = connection_limit(config),
          .max_connections_per_address = config.max_connections_per_address,
          .reply_cache_time = config.reply_cache_time,
          .peer_timeout = config.peer_timeout,
          .handshake_timeout = config.handshake_timeout,
          .measures_time = !config.metrics.empty(),
          .log = forward_log,
          .spread = Spread::kByLoad,
          .max_pinned_bytes = config.pinned_bytes,
          .huge_pages = config.huge_pages};
}

/// Puts back the values that only a start can change, and returns the keys of those that differed.
std::vector<std::string_view> keep_fixed(const Config& running, Config& next) {
  std::vector<std::string_view> keys;
  const auto keep = [&](std::string_view key, auto Config::* value) {
    if (std::exchange(next.*value, running.*value) != running.*value) keys.push_back(key);
  };
  keep("listen", &Config::listen);
  keep("wait_for_device", &Config::wait_for_device);
  keep("threads", &Config::threads);
  keep("cpus", &Config::cpus);
  keep("huge_pages", &Config::huge_pages);
  keep("poll", &Config::poll_time);
  keep("state_dir", &Config::state_dir);
  keep("admin_socket", &Config::admin_socket);
  keep("rpcbind", &Config::rpcbind);
  keep("nfs.version3", &Config::nfs3);
  keep("nfs.version4", &Config::nfs4);
  keep("nfs.lease", &Config::lease);
  keep("metrics.listen", &Config::metrics);
  return keys;
}

nfs::ServiceLimits service_limits(const Config& config) {
  std::uint32_t credits = UINT32_MAX;
  for (const ListenerSizes& sizes : listener_sizes(config))
    credits = std::min(credits, sizes.credits);
  return {config.workers,     credits,          config.memory_bytes, config.slow_call,
          config.max_clients, config.max_opens, config.max_locks};
}

/// Of those that `before` lacks, or has with other rules.
void announce_exports(const Config& config, const Config& before,
                      const std::vector<std::string>& listeners) {
  const std::map<std::string, std::string> known = config::describe_exports(before);
  for (const auto& [path, rules] : config::describe_exports(config)) {
    if (known.contains(path) && known.at(path) == rules) continue;
    spdlog::info("exporting {} {}; mount it with one of:", in_quotes(path), rules);
    for (const std::string& command : mount_commands(config, listeners, path))
      spdlog::info("  {}", command);
    std::vector<std::string> clients;
    for (const config::Export& share : config.exports) {
      if (share.path == path) std::ranges::move(share.client_texts(), std::back_inserter(clients));
    }
    if (const std::string_view why = why_unreachable(listeners, clients); !why.empty()) {
      spdlog::warn("{}: {}", in_quotes(path), why);
    }
  }
}

}  // namespace

Daemon::Daemon(Config config, std::function<Config()> load)
    : config_(within_limits(std::move(config))),
      load_(std::move(load)),
      server_(options_for(config_)) {
  test_service_ = test_program::make_test_service(server_);
  if (!config_.exports.empty()) start_nfs();
  open_listeners(server_, config_);
  reach_exports(config_);
  open_admin_socket();
  if (!config_.metrics.empty())
    metrics_.emplace(server_, [this] { return exports(); }, config_.metrics);
  const std::vector<ListenerStatus> listeners = server_.listeners();
  for (const ListenerStatus& listener : listeners) {
    if (listener.has_device) spdlog::info("listening on {}", listener.url);
  }
  tell_nfs_of_listeners();
  announce_exports(config_, {}, urls_of(server_));
  spdlog::info("threads: {}", thread_count(config_, usable_cores()));
  spdlog::info("ready{}", std::ranges::all_of(listeners, &ListenerStatus::has_device)
                              ? ""
                              : ", but for what waits for a device");
  supervision_ = std::make_unique<Supervision>(server_, config_.wait_for_device);
  reloader_ = std::jthread([this](const std::stop_token& stop) { follow_host(stop); });
}

void Daemon::start_nfs() {
  nfs_service_ = &nfs_.emplace(server_, config_, forward_log).service();
  if (config_.rpcbind && config_.nfs3) add_lock_refusal(server_);
  nfs_->service().set_limits(service_limits(config_));
}

void Daemon::tell_nfs_of_listeners() {
  if (!nfs_) return;
  std::vector<ListenerStatus> listeners = server_.listeners();
  listeners.resize(std::min(listeners.size(), config_.listen.size()));  // The rest are for MOUNT.
  nfs_->service().set_listeners(listeners);
  grace_awaits_device_ = !std::ranges::all_of(listeners, &ListenerStatus::has_device) &&
                         nfs_->service().state().awaited_clients > 0;
}

std::vector<nfs::ExportStatus> Daemon::exports() const {
  const nfs::Service* const service = nfs_service_;
  return service != nullptr ? service->status() : std::vector<nfs::ExportStatus>();
}

void Daemon::follow_host(const std::stop_token& stop) {
  while (true) {
    const bool is_hang_up =
        events_.wait(grace_awaits_device_ || (nfs_ && nfs_->awaits_directory()));
    if (stop.stop_requested()) return;
    if (is_hang_up) reload();
    try {
      tell_nfs_of_listeners();
      if (nfs_) nfs_->refresh(config_);
    } catch (const std::exception& error) {
      spdlog::error("cannot follow a change of mounts: {}", error.what());
    }
  }
}

void Daemon::reach_exports(const Config& config) {
  if (config.exports.empty() || !config.nfs3) return;
  open_mount_listeners(server_, config);
  if (config.rpcbind && !registered_) registered_.emplace(urls_of(server_));
}

void Daemon::open_admin_socket() {
  const bool chosen = !config_.admin_socket.empty();
  const std::string path = chosen ? config_.admin_socket : config::default_admin_socket();
  try {
    if (path.empty()) throw std::runtime_error("HOME is not set");
    admin_.emplace(path, [this](const std::string& request) {
      std::unique_lock lock(mutex_);
      const DaemonState state = state_;
      lock.unlock();
      return answer_admin(server_, state, nfs_service_, request);
    });
  } catch (const std::exception& error) {
    const std::string why =
        fmt::format("cannot open the admin socket {}: {}", in_quotes(path), error.what());
    if (chosen) throw std::runtime_error(why);
    spdlog::warn("{}; 'rdmarpc status' needs --admin-socket here", why);
  }
}

std::vector<std::string_view> Daemon::apply(Config next) {
  std::vector<std::string_view> fixed = keep_fixed(config_, next);
  config::complete(next, {});
  next = within_limits(std::move(next));
  if (!nfs_ && !next.exports.empty()) start_nfs();
  const std::function<void()> serve_exports = nfs_ ? nfs_->prepare(next) : [] {};
  reach_exports(next);
  const std::vector<std::string> changes = config::changes_between(config_, next);
  if (nfs_) nfs_->service().set_limits(service_limits(next));

  // Nothing can fail from here on.
  serve_exports();
  server_.update(options_for(next));
  spdlog::set_level(spdlog::level::from_str(next.log_level));
  for (const std::string& change : changes) spdlog::info("{}", change);
  if (changes.empty() && fixed.empty()) spdlog::info("the configuration has not changed");
  if (!fixed.empty()) spdlog::warn("these changes need a restart: {}", fmt::join(fixed, ", "));
  announce_exports(next, config_, urls_of(server_));
  const std::scoped_lock lock(mutex_);
  config_ = std::move(next);
  return fixed;
}

void Daemon::reload() {
  Supervision::reloading();
  std::unique_lock lock(mutex_);
  ++state_.reloads_begun;
  DaemonState after = state_;
  lock.unlock();
  try {
    after.needs_restart = apply(load_());
    after.refusal.clear();
    spdlog::info("reloaded");
  } catch (const std::exception& error) {
    after.refusal = printable(error.what());
    spdlog::error("the configuration stays as it was: {}", after.refusal);
  }
  supervision_->reloaded(after.refusal.empty());
  after.memory_limit = config_.memory_bytes;
  after.pinned_limit = config_.pinned_bytes;
  ++after.reloads_ended;
  lock.lock();
  state_ = std::move(after);
}

Daemon::~Daemon() {
  std::unique_lock lock(mutex_);
  const std::chrono::microseconds grace = config_.stop_timeout;
  lock.unlock();
  reloader_.request_stop();
  pthread_kill(reloader_.native_handle(), SIGHUP);
  Supervision::stopping(grace + kHandlerPatience + kFlushPatience);
  // A signal, because a daemon that is short of memory can start no thread.
  std::ignore = std::signal(SIGALRM, [](int /*unused*/) {
    log_from_signal("a call is still stuck, perhaps on a disk; stopping without it\n");
    // The stuck thread keeps every descriptor open, and the next daemon needs our addresses.
    constexpr int kMostDescriptors = 1 << 20;
    for (int socket = STDERR_FILENO + 1; socket < kMostDescriptors; ++socket)
      shutdown(socket, SHUT_RDWR);
    std::_Exit(1);
  });
  alarm(static_cast<unsigned>(
      std::chrono::ceil<std::chrono::seconds>(grace + kHandlerPatience).count()));
  server_.stop(grace);
  reloader_.join();
  alarm(0);
  const ServerStatistics totals = server_.statistics();
  spdlog::info("stopped after {} calls, {} of them answered from the reply cache", totals.calls,
               totals.reply_cache_hits);
}

}  // namespace rdmarpc
