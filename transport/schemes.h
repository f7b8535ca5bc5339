// The one table of URL schemes. Whatever differs between them is a column here, so that no other
// code tests for a scheme by its name.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace rdmarpc::transport {

struct Context;
class Provider;

/// No member has a default, so the compiler refuses a row that leaves a question open.
struct Scheme {
  std::string_view name;
  /// Nothing if a URL must give the port.
  std::optional<std::uint16_t> default_port;
  /// Makes the queue pairs that RPC-over-RDMA runs on. Null for RPC records on a TCP stream.
  std::unique_ptr<Provider> (*make_provider)(Context&);
  /// What libtirpc calls it, over IPv4 (RFC 5665).
  std::string_view netid;
  /// A listener works only while an RDMA device has its address.
  bool needs_device;
  /// A listener takes a TCP port, which no other such listener can then have.
  bool takes_tcp_port;
  /// Clients cannot choose their port, so an export's rule on privileged ports is waived.
  bool waives_privileged_port;

  [[nodiscard]] bool is_rdma() const { return make_provider != nullptr; }
};

std::span<const Scheme> schemes();
/// Null if there is none of this name.
const Scheme* find_scheme(std::string_view name);

}  // namespace rdmarpc::transport
