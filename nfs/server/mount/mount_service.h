#pragma once

#include "nfs/server/shares.h"

namespace rdmarpc::nfs::server {

/// Adds MOUNT version 3 (RFC 1813, appendix I).
void add_mount_service(Server& server, std::shared_ptr<const CurrentExports> exports,
                       std::shared_ptr<Shares> shares);

}  // namespace rdmarpc::nfs::server
