#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rdmarpc {

/// Names a remote procedure. A plain value.
struct Procedure {
  std::uint32_t program = 0;
  std::uint32_t version = 0;
  std::uint32_t number = 0;

  friend bool operator==(const Procedure&, const Procedure&) = default;
};

/// AUTH_SYS credentials (RFC 5531, appendix A), which nothing verifies. A plain value.
struct AuthSys {
  std::uint32_t stamp = 0;
  std::string machine_name{};  ///< At most 255 bytes, of any value.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::vector<std::uint32_t> gids{};  ///< At most 16.

  friend bool operator==(const AuthSys&, const AuthSys&) = default;
};

}  // namespace rdmarpc
