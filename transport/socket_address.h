#pragma once

#include <netinet/in.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <rdmarpc/error.h>

namespace rdmarpc::transport {

/// An IPv4 or IPv6 address with its port. A plain value.
class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const sockaddr* address);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const;
  [[nodiscard]] int family() const { return storage_.sin6_family; }
  /// The address alone, in IPv6's form, for use as a key.
  using Host = std::array<std::uint8_t, 16>;
  [[nodiscard]] Host host() const;
  [[nodiscard]] std::uint16_t port() const { return ntohs(storage_.sin6_port); }
  void set_port(std::uint16_t port) { storage_.sin6_port = htons(port); }
  /// As in a URL: 127.0.0.1:20049 or [::1]:20049.
  [[nodiscard]] std::string to_string() const;

 private:
  sockaddr_in6 storage_{};
};

/// Never empty. Blocks while a name is looked up.
Result<std::vector<SocketAddress>> resolve(const std::string& host, std::uint16_t port);
/// With port 0. Nothing if `text` is not an address in digits.
std::optional<SocketAddress> parse_address(const std::string& text);

}  // namespace rdmarpc::transport
