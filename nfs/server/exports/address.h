#pragma once

#include <arpa/inet.h>

#include <array>
#include <cstring>
#include <string>

namespace rdmarpc::nfs::server {

/// A client's IP address, without its port. A plain value.
class Address {
 public:
  Address() = default;
  explicit Address(const sockaddr& peer) {
    if (peer.sa_family == AF_INET6) {
      std::memcpy(words_.data(), &reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr, 16);
    } else {
      words_ = {0, 0, htonl(0xffff), reinterpret_cast<const sockaddr_in&>(peer).sin_addr.s_addr};
    }
  }

  [[nodiscard]] std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    const bool is_ipv4 = words_[0] == 0 && words_[1] == 0 && words_[2] == htonl(0xffff);
    return inet_ntop(is_ipv4 ? AF_INET : AF_INET6, is_ipv4 ? &words_[3] : words_.data(),
                     text.data(), text.size());
  }
  auto operator<=>(const Address&) const = default;  // NOLINT(*-use-nullptr): a false finding.

 private:
  std::array<std::uint32_t, 4> words_{};  ///< An IPv4 address is mapped into IPv6.
};

}  // namespace rdmarpc::nfs::server
