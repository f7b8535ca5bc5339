// What the daemon and "rdmarpc status" agree on. A request is one line, "status", "reload" or "drop
// ID". The answer is one JSON object, which has "error" if the request failed, and then the socket
// closes.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <stdexcept>
#include <string>

namespace rdmarpc::config {

/// Throws std::length_error.
inline sockaddr_un admin_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path)
    throw std::length_error("a socket's path may have 107 bytes");
  path.copy(std::data(address.sun_path), path.size());
  return address;
}

}  // namespace rdmarpc::config
