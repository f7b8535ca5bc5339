#pragma once

#include <rdmarpc/server.h>

#include "config/config.h"
#include "proto/url.h"

namespace rdmarpc {

/// Opens the configured listeners, and returns their URLs. With exports and no tcp:// among them,
/// it adds one for each address, because MOUNT must be reachable over TCP (RFC 8267, 5.1).
/// Throws Exception.
std::vector<std::string> open_listeners(Server& server, const config::Config& config);

/// For each listener, the command that mounts `path` through it on Linux.
std::vector<std::string> mount_commands(const std::vector<std::string>& listeners,
                                        const std::string& path);

/// Empty, unless the listeners and the export's clients cannot be what was meant.
std::string_view why_unreachable(const std::vector<std::string>& listeners,
                                 const config::Export& share);

}  // namespace rdmarpc
