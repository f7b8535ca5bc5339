#pragma once

#include <rdmarpc/server.h>

#include "daemon/admin/export_report.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace rdmarpc {

/// Serves the server's statistics to Prometheus while it lives. The loops count without a lock, and
/// each scrape asks them.
class MetricsEndpoint {
 public:
  /// Throws std::runtime_error.
  MetricsEndpoint(const Server& server, ExportSource exports, const std::string& address);
  MetricsEndpoint(const MetricsEndpoint&) = delete;
  MetricsEndpoint& operator=(const MetricsEndpoint&) = delete;
  ~MetricsEndpoint();

 private:
  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace rdmarpc
