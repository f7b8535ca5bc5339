#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string>

#include <rdmarpc/error.h>

namespace rdmarpc::config {

/// A range of IPv4 or IPv6 addresses. A plain value.
class Network {
 public:
  /// ADDRESS or ADDRESS/BITS.
  static Result<Network> parse(const std::string& text);

  [[nodiscard]] bool contains(const sockaddr& address) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  int family_ = AF_INET;
  alignas(4) std::array<std::uint8_t, 16> prefix_{};
  unsigned bits_ = 0;
};

}  // namespace rdmarpc::config
