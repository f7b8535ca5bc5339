#pragma once

#include <cstdint>
#include <string>

namespace rdmarpc {

/// What the two ends of a connection agreed. A plain value. On tcp://, only the first two are set.
struct ConnectionInfo {
  std::string scheme{};
  std::string peer{};              ///< Address and port.
  std::string device{};            ///< On rdma://.
  std::uint32_t mpa_revision = 0;  ///< On iwarp://.
  bool crc = false;                ///< On iwarp://.
  std::uint32_t inline_call_bytes = 0;
  std::uint32_t inline_reply_bytes = 0;
  std::uint32_t read_depth = 0;  ///< The server's ORD, which is the client's IRD.
  bool remote_invalidation = false;
  std::uint64_t pinned_bytes = 0;  ///< On rdma://: this end's queues and Receives.

  /// Whether the two ends have agreed on RPC-over-RDMA.
  [[nodiscard]] bool is_rdma() const { return inline_call_bytes != 0; }
};

}  // namespace rdmarpc
