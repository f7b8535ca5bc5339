// Where the daemon keeps things unless it is told otherwise. Each is empty if the environment gives
// no place.
#pragma once

#include <string>

namespace rdmarpc::config {

inline constexpr const char* kSystemAdminSocket = "/run/rdmarpc/admin.sock";

std::string default_state_dir();
std::string default_admin_socket();

}  // namespace rdmarpc::config
