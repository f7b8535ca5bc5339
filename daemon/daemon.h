#pragma once

#include "config/config.h"
#include "daemon/admin/admin_socket.h"
#include "daemon/admin/metrics.h"
#include "daemon/admin/status.h"
#include "daemon/host_events.h"
#include "daemon/nfs_exports.h"
#include "daemon/rpcbind.h"
#include "daemon/supervision.h"
#include "daemon/test_program/test_service.h"

namespace rdmarpc {

/// Everything that one configuration asks for. All threads must block SIGHUP.
class Daemon {
 public:
  /// On SIGHUP, it applies what can change of what `load` gives, and logs what cannot. If that
  /// throws, the configuration stays. Throws std::exception.
  Daemon(config::Config config, std::function<config::Config()> load);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  /// Stops. It ends the process if something is still stuck after the time that is allowed.
  ~Daemon();

 private:
  void start_nfs();
  void tell_nfs_of_listeners();
  /// For any thread.
  [[nodiscard]] std::vector<nfs::ExportStatus> exports() const;
  /// Makes MOUNT reachable.
  void reach_exports(const config::Config& config);
  void open_admin_socket();
  void follow_host(const std::stop_token& stop);
  void reload();
  /// Returns the keys that need a restart.
  std::vector<std::string_view> apply(config::Config next);

  config::Config config_;
  std::function<config::Config()> load_;
  std::mutex mutex_;  ///< For state_, and for changes of config_.
  DaemonState state_{config_.memory_bytes, config_.pinned_bytes};
  HostEvents events_;
  bool grace_awaits_device_ = false;
  // The services must outlive the server.
  std::unique_ptr<rdmarpc_test_1_server> test_service_;
  std::optional<NfsExports> nfs_;
  std::atomic<const nfs::Service*> nfs_service_ = nullptr;  ///< For other threads.
  Server server_;
  std::optional<RpcbindEntries> registered_;
  std::optional<AdminSocket> admin_;
  std::optional<MetricsEndpoint> metrics_;
  std::unique_ptr<Supervision> supervision_;
  std::jthread reloader_;  ///< A reload can wait for a disk, and a stop must not wait for that.
};

}  // namespace rdmarpc
