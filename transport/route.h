#pragma once

#include <cstdint>
#include <optional>

#include "transport/socket_address.h"

namespace rdmarpc::transport {

/// How a connection's packets travel. What is not set is left to the host.
struct Route {
  std::optional<SocketAddress> source{};  ///< A client's own address, with port 0.
  /// IP's whole byte: the DSCP times 4, plus the ECN bits.
  std::optional<std::uint8_t> traffic_class{};
};

}  // namespace rdmarpc::transport
