// Finding a server's MOUNT service.
#pragma once

#include "nfs/client/connection.h"

namespace rdmarpc::nfs::detail {

/// `url` is the connection's.
/// Nothing if MOUNT is served on the NFS connection itself, as rdmarpcd does. Throws Exception.
std::optional<Client> connect_to_mountd(Connection& connection, std::string_view url,
                                        const MountOptions& options);

}  // namespace rdmarpc::nfs::detail
