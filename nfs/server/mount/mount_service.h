#pragma once

#include "nfs/server/exports/exports.h"

namespace rdmarpc::nfs::server {

/// Adds MOUNT version 3 (RFC 1813, appendix I).
void add_mount_service(Server& server, std::shared_ptr<const CurrentExports> exports);

}  // namespace rdmarpc::nfs::server
