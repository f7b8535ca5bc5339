#pragma once

#include <rdmarpc/nfs_file_system.h>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Whether the thread's user, who is `caller` if the process can switch users, may run a file or
/// search a directory. The server's `noexec` is about its own processes, and does not bind clients.
/// Throws Failure.
bool may_run(const Node& node, const Credentials& caller);

}  // namespace rdmarpc::nfs::posix
