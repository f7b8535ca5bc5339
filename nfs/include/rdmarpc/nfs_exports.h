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
  /// ADDRESS, ADDRESS/BITS or ADDRESS/NETMASK.
  static Result<Network> parse(const std::string& text);
  /// This host's own addresses, of both families.
  static std::vector<Network> loopback();

  [[nodiscard]] bool contains(const sockaddr& address) const;
  [[nodiscard]] const std::string& text() const { return text_; }
  /// How many bits of an address it leaves open: 0 for a single host.
  [[nodiscard]] unsigned host_bits() const { return (family_ == AF_INET ? 32 : 128) - bits_; }
  /// Whether it has every address that `other` has.
  [[nodiscard]] bool covers(const Network& other) const;

 private:
  [[nodiscard]] bool starts(const std::uint8_t* address) const;

  std::string text_;
  int family_ = AF_INET;
  alignas(4) std::array<std::uint8_t, 16> prefix_{};
  unsigned bits_ = 0;
};

/// Clients by their names. A name counts only if it resolves to the caller's address. A plain
/// value.
class RDMARPC_API HostPattern {
 public:
  /// The more specific come first.
  enum class Kind : std::uint8_t { kName, kWildcard, kNetgroup, kAnyone };

  /// A host's name, one with the wildcards *, ? or [...], @NETGROUP, or * alone.
  static Result<HostPattern> parse(const std::string& text);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  Kind kind_ = Kind::kName;
};

/// Which callers act as the export's anonymous user.
enum class Squash : std::uint8_t { kNone, kRoot, kAll };

inline constexpr std::uint32_t kNobody = 65534;

/// They are checked on every call. One path may have several, for different clients. The most
/// specific match then wins: an address, a name, the narrowest range, the longest wildcard, the
/// first netgroup, and last *. A plain value.
struct RDMARPC_API ExportRules {
  /// What clients mount: absolute and normal. File handles depend on it.
  std::string path{};
  std::vector<Network> clients = Network::loopback();
  bool read_only = false;
  Squash squash = Squash::kRoot;
  std::uint32_t anonymous_uid = kNobody;
  std::uint32_t anonymous_gid = kNobody;
  bool privileged_port = false;      ///< Callers on tcp:// need one.
  std::vector<HostPattern> hosts{};  ///< Admitted beside `clients`.
  bool manage_gids = false;  ///< A caller's other groups are those that this host gives its user.
  bool crossmnt = false;     ///< These clients may use exports that have Export::needs_crossmnt.

  /// Adds to `clients` or to `hosts`, whichever the text is for.
  Result<> add_client(const std::string& text);
  /// The texts of both.
  [[nodiscard]] std::vector<std::string> client_texts() const;
};

}  // namespace rdmarpc::nfs
