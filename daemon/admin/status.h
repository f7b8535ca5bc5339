#pragma once

#include <rdmarpc/server.h>

#include <vector>

#include "daemon/admin/export_report.h"

namespace rdmarpc {

/// What the daemon knows beside its server.
struct DaemonState {
  std::uint64_t memory_limit = 0;
  std::uint64_t pinned_limit = 0;
  std::uint64_t reloads_begun = 0;
  std::uint64_t reloads_ended = 0;
  std::string refusal{};  ///< Of the last reload, as is the next.
  std::vector<std::string_view> needs_restart{};
};

/// Answers one request of the admin socket. `nfs` is null without exports.
std::string answer_admin(Server& server, const DaemonState& state, const nfs::Service* nfs,
                         const std::string& request);

}  // namespace rdmarpc
