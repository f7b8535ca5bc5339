#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace rdmarpc::cli {

/// An empty path means this user's own daemon if there is one, and else the system's. Throws
/// Failure.
nlohmann::ordered_json ask_daemon(std::string socket_path, const std::string& request,
                                  double timeout_s);

}  // namespace rdmarpc::cli
