// Who may use an export, and as whom. Link rdmarpc::nfs_server.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <rdmarpc/error.h>

namespace rdmarpc::nfs {

/// A range of IPv4 or IPv6 addresses. A plain value.
class RDMARPC_API Network {
 public:
  /// ADDRESS or ADDRESS/BITS.
  static Result<Network> parse(const std::string& text);
  /// This host's own addresses, of both families.
  static std::vector<Network> loopback();

  [[nodiscard]] bool contains(const sockaddr& address) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  int family_ = AF_INET;
  alignas(4) std::array<std::uint8_t, 16> prefix_{};
  unsigned bits_ = 0;
};

/// Which callers act as the export's anonymous user.
enum class Squash : std::uint8_t { kNone, kRoot, kAll };

inline constexpr std::uint32_t kNobody = 65534;

/// They are checked on every call. A plain value.
struct ExportRules {
  /// What clients mount: absolute and normal. File handles depend on it.
  std::string path{};
  std::vector<Network> clients = Network::loopback();
  bool read_only = false;
  Squash squash = Squash::kRoot;
  std::uint32_t anonymous_uid = kNobody;
  std::uint32_t anonymous_gid = kNobody;
  bool privileged_port = false;  ///< Callers on tcp:// need one.
};

}  // namespace rdmarpc::nfs
