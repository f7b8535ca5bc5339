#pragma once

#include <rdmarpc/error.h>
#include <rdmarpc/function.h>

#include "transport/socket_address.h"

namespace rdmarpc::transport {

/// Gets each new connection, or the reason why one could not be taken. After no_device(), the
/// listener is dead.
template <typename Accepted>
using AcceptHandler = UniqueFunction<void(Result<Accepted>)>;

/// Accepts connections until it is destroyed. For the loop's thread.
class Listener {
 public:
  virtual ~Listener() = default;
  [[nodiscard]] virtual SocketAddress address() const = 0;
};

/// The bytes of a connection so far, as far as it can tell.
struct Traffic {
  std::uint64_t received = 0;
  std::uint64_t delivered = 0;
  std::uint64_t unacknowledged = 0;
};

inline Error no_device(std::string message) {
  return {.kind = ErrorKind::kUnreachable,
          .message = std::move(message),
          .code = std::make_error_code(std::errc::no_such_device)};
}

inline Error peer_closed() { return {ErrorKind::kDisconnected, "the peer closed the connection"}; }

}  // namespace rdmarpc::transport
