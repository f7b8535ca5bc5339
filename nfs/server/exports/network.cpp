#include <arpa/inet.h>
#include <fmt/format.h>
#include <rdmarpc/nfs_exports.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "proto/text.h"

namespace rdmarpc::nfs {
namespace {

/// From a number, or from a netmask such as 255.255.255.0.
std::optional<unsigned> prefix_length(const std::string& text, int family) {
  if (in_addr mask{}; family == AF_INET && inet_pton(AF_INET, text.c_str(), &mask) == 1) {
    const std::uint32_t bits = ntohl(mask.s_addr);
    if (std::countl_one(bits) != std::popcount(bits)) return std::nullopt;
    return std::popcount(bits);
  }
  unsigned length = 0;
  const std::string_view digits = text;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), length);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return length;
}

}  // namespace

Result<Network> Network::parse(const std::string& text) {
  const std::size_t slash = text.find('/');
  const std::string address = text.substr(0, slash);
  Network network;
  network.text_ = text;
  network.family_ = address.find(':') == std::string::npos ? AF_INET : AF_INET6;
  const unsigned most = network.bits_ = network.family_ == AF_INET ? 32 : 128;
  bool valid = text.find('\0') == std::string::npos &&
               inet_pton(network.family_, address.c_str(), network.prefix_.data()) == 1;
  if (slash != std::string::npos) {
    network.bits_ = prefix_length(text.substr(slash + 1), network.family_).value_or(most + 1);
    valid = valid && network.bits_ <= most;
  }
  if (valid && network.family_ == AF_INET6 && network.bits_ >= 96 &&
      IN6_IS_ADDR_V4MAPPED(reinterpret_cast<const in6_addr*>(network.prefix_.data()))) {
    return Error{ErrorKind::kInvalid, fmt::format("write {} as an IPv4 address", in_quotes(text))};
  }
  if (valid) return network;
  return Error{ErrorKind::kInvalid,
               fmt::format("{} is not an address or a range, such as 192.0.2.7, 192.0.2.0/24 or "
                           "2001:db8::/32",
                           in_quotes(text))};
}

std::vector<Network> Network::loopback() {
  return {parse("127.0.0.0/8").value(), parse("::1").value()};
}

bool Network::contains(const sockaddr& address) const {
  int family = address.sa_family;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(
      &reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  if (family == AF_INET6) {
    const in6_addr& wide = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
    const bool mapped = IN6_IS_ADDR_V4MAPPED(&wide);
    family = mapped ? AF_INET : AF_INET6;
    bytes = &wide.s6_addr[mapped ? 12 : 0];
  }
  return family == family_ && starts(bytes);
}

bool Network::covers(const Network& other) const {
  return family_ == other.family_ && bits_ <= other.bits_ && starts(other.prefix_.data());
}

bool Network::starts(const std::uint8_t* address) const {
  const unsigned whole = bits_ / 8;
  const unsigned rest = bits_ % 8;
  return std::equal(address, address + whole, prefix_.begin()) &&
         (rest == 0 || (address[whole] ^ prefix_.at(whole)) >> (8 - rest) == 0);
}

}  // namespace rdmarpc::nfs
