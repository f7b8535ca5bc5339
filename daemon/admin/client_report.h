#pragma once

#include <rdmarpc/nfs_server.h>

#include <nlohmann/json_fwd.hpp>

namespace rdmarpc {

/// The clients of NFS version 4, as `rdmarpc status --json` shows them.
nlohmann::ordered_json report_of(const nfs::StateStatus& state);

}  // namespace rdmarpc
