#pragma once

#include <rdmarpc/nfs_server.h>

#include <nlohmann/json_fwd.hpp>

namespace rdmarpc {

/// For any thread.
using ExportSource = std::function<std::vector<nfs::ExportStatus>()>;

/// As `rdmarpc status --json` shows them.
nlohmann::ordered_json report_of(const std::vector<nfs::ExportStatus>& exports);

}  // namespace rdmarpc
