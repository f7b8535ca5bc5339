#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace rdmarpc::cli {

/// This user's own daemon's socket if there is one, and else the system's.
std::string find_admin_socket();

/// Throws Failure.
nlohmann::ordered_json ask_daemon(const std::string& socket_path, const std::string& request,
                                  double timeout_s);

}  // namespace rdmarpc::cli
