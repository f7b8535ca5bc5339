#pragma once

#include <rdmarpc/server.h>

namespace rdmarpc {

/// Answers one request of the admin socket.
std::string answer_admin(Server& server, std::uint64_t memory_limit, const std::string& request);

}  // namespace rdmarpc
