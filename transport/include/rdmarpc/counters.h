#pragma once

#include <cstdint>

namespace rdmarpc {

/// What the connections of one event loop have done. A plain value.
struct TransportCounters {
  std::uint64_t sends = 0;
  std::uint64_t writes = 0;  ///< RDMA Writes issued.
  std::uint64_t reads = 0;   ///< RDMA Reads issued.
  /// Doorbells on rdma://, and system calls that sent something on the other schemes.
  std::uint64_t posts = 0;
  std::uint64_t registrations = 0;  ///< Calls of ibv_reg_mr.
  /// Payload that a socket delivered straight into its final place.
  std::uint64_t placed_bytes = 0;
  /// Bulk data that this library copied.
  std::uint64_t copied_bytes = 0;
};

}  // namespace rdmarpc
