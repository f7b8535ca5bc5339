#pragma once

#include <rdmarpc/server.h>

namespace rdmarpc {

/// Serves the server's statistics to Prometheus while the result lives. The loops count without a
/// lock, and each scrape asks them. Throws std::runtime_error.
std::shared_ptr<void> serve_metrics(const Server& server, const std::string& address);

}  // namespace rdmarpc
