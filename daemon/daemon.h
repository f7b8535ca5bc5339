#pragma once

#include "config/config.h"
#include "daemon/admin_socket.h"
#include "daemon/rpcbind.h"
#include "daemon/services/nfs/service.h"
#include "daemon/services/test_service.h"
#include "daemon/supervision.h"

namespace rdmarpc {

/// Everything that one configuration asks for. For the main thread.
class Daemon {
 public:
  /// Throws std::exception.
  explicit Daemon(config::Config config);

  /// Applies what can change, and logs what cannot. If `load` throws, or what it gives cannot be
  /// applied, that is logged, and the configuration stays.
  void reload(const std::function<config::Config()>& load);
  /// Ends the process if a handler is still stuck after the time that the configuration allows.
  void stop();

 private:
  /// Makes MOUNT reachable.
  void reach_exports(const config::Config& config);
  void open_admin_socket();

  config::Config config_;
  std::atomic<std::uint64_t> memory_limit_ = config_.memory_bytes;
  // The services must outlive the server.
  std::unique_ptr<rdmarpc_test_1_server> test_service_;
  std::optional<nfsd::Service> nfs_;
  Server server_;
  std::optional<RpcbindEntries> registered_;
  std::optional<AdminSocket> admin_;
  std::shared_ptr<void> metrics_;
  std::unique_ptr<Supervision> supervision_;
};

}  // namespace rdmarpc
