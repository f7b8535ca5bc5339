#pragma once

#include <rdmarpc/server.h>

#include "config/config.h"
#include "transport/url.h"

namespace rdmarpc {

/// These two throw Exception.
void open_listeners(Server& server, const config::Config& config);
/// With no tcp:// listener, adds one for each address, because MOUNT must be reachable over TCP
/// (RFC 8267, 5.1).
void open_mount_listeners(Server& server, const config::Config& config);
std::vector<std::string> urls_of(const Server& server);

/// For each version of NFS and each listener, the command that mounts `path` on Linux.
std::vector<std::string> mount_commands(const config::Config& config,
                                        const std::vector<std::string>& listeners,
                                        const std::string& path);

/// Empty, unless the listeners and the export's clients cannot be what was meant.
std::string_view why_unreachable(const std::vector<std::string>& listeners,
                                 const std::vector<std::string>& clients);

}  // namespace rdmarpc
