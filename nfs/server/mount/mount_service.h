#pragma once

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfsd {

/// Adds MOUNT version 3 to `server`, which must stop before the result is destroyed.
std::shared_ptr<void> add_mount_service(Server& server, Shared& shared, Log log);

}  // namespace rdmarpc::nfsd
