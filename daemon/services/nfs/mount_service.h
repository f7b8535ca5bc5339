#pragma once

#include "daemon/services/nfs/exports.h"

namespace rdmarpc::nfsd {

/// Adds MOUNT version 3 to `server`, which must stop before the result is destroyed.
std::shared_ptr<void> add_mount_service(Server& server, const CurrentExports& exports, Log log);

}  // namespace rdmarpc::nfsd
