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

/// For a connection that a device has failed, which no peer does by merely leaving.
inline Error device_fault(std::string message) {
  return {.kind = ErrorKind::kDisconnected,
          .message = std::move(message),
          .code = std::make_error_code(std::errc::io_error)};
}
inline bool is_device_fault(const Error& error) { return error.code == std::errc::io_error; }

inline Error unusable_source(const std::string& why) {
  return {ErrorKind::kUnreachable, "cannot send from the URL's source address: " + why};
}

inline Error peer_closed() { return {ErrorKind::kDisconnected, "the peer closed the connection"}; }

}  // namespace rdmarpc::transport
