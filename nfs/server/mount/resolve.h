// From the path that a client mounts to a file handle.
#pragma once

#include "nfs/server/exports/exports.h"

namespace rdmarpc::nfs::server {

/// The nearest export above the path, by its spelling alone. Null if there is none.
const ServedExport* export_above(const Exports& exports, const std::string& path);

/// Follows symbolic links, but never out of the export in which it meets them. A client's root
/// passes every directory, as with mountd; other users walk as themselves. It waits for the
/// storage, and returns 0 or an errno value.
int resolve(const std::shared_ptr<const Exports>& exports, Request& request,
            const std::string& path, SignedHandle& handle);

}  // namespace rdmarpc::nfs::server
