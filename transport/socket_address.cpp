#include "transport/socket_address.h"

#include <fmt/core.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <memory>

namespace rdmarpc::transport {

SocketAddress::SocketAddress(const sockaddr* address) {
  storage_.sin6_family = address->sa_family;
  std::memcpy(&storage_, address, size());
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

SocketAddress::Host SocketAddress::host() const {
  Host host{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (family() == AF_INET6) {
    std::memcpy(host.data(), &storage_.sin6_addr, host.size());
  } else {
    std::memcpy(&host[12], &reinterpret_cast<const sockaddr_in*>(get())->sin_addr, 4);
  }
  return host;
}

std::string SocketAddress::to_string() const {
  std::array<char, NI_MAXHOST> host{'?'};
  getnameinfo(get(), size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  const unsigned port = ntohs(storage_.sin6_port);  // At the same offset in both families.
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port)
                              : fmt::format("{}:{}", host.data(), port);
}

namespace {

Result<std::vector<SocketAddress>> look_up(const std::string& host, std::uint16_t port, int flags) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV | flags;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return Error{ErrorKind::kUnreachable,
                 fmt::format("cannot resolve {}: {}", host, gai_strerror(error))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (; found != nullptr; found = found->ai_next) addresses.emplace_back(found->ai_addr);
  return addresses;
}

}  // namespace

Result<std::vector<SocketAddress>> resolve(const std::string& host, std::uint16_t port) {
  return look_up(host, port, 0);
}

std::optional<SocketAddress> parse_address(const std::string& text) {
  if (text.find('\0') != std::string::npos) return std::nullopt;
  const Result<std::vector<SocketAddress>> found = look_up(text, 0, AI_NUMERICHOST);
  return found ? std::optional(found->front()) : std::nullopt;
}

}  // namespace rdmarpc::transport
