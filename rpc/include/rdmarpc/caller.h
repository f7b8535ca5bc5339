#pragma once

#include <cstdint>
#include <memory>

#include <rdmarpc/export.h>
#include <rdmarpc/function.h>

namespace rdmarpc {

namespace detail {
class CallerState;
}
class Client;

/// One client's connection, as its server's handlers can keep it. Get one from Request::caller().
/// Copies are the same caller. It may outlive the connection and the server.
///
/// Threads: any number may use it at once.
class RDMARPC_API Caller {
 public:
  /// Calls what the client has added to Client::handlers() (RFC 8167). Use it only once the client
  /// has asked for calls, since one without handlers never answers.
  ///
  /// A call and its reply each travel in one Send; see ConnectionInfo. No call is sent again, and
  /// one that has timed out keeps its credit until the client answers. Callbacks run on the
  /// connection's thread. Once the connection has closed, every call fails with kDisconnected.
  /// The result lasts as long as any copy of this, and its close() does nothing.
  ///
  /// Calls that wait for a credit are outside the server's memory budget, so bound them yourself.
  /// No loop may wait for a call, and the connection's is the only loop that may use statistics(),
  /// addresses() and on_warning().
  [[nodiscard]] Client& client() const;

  /// As in Request.
  [[nodiscard]] std::uint64_t connection_id() const;
  [[nodiscard]] bool is_gone() const;
  /// Runs `action` on the connection's thread when that closes or the server stops, after the calls
  /// in flight have failed. It must not throw. Earlier actions stay. False, and nothing runs, if
  /// the caller has already gone.
  [[nodiscard]] bool on_gone(UniqueFunction<void()> action) const;

  friend bool operator==(const Caller&, const Caller&) = default;

 private:
  friend class Request;
  explicit Caller(std::shared_ptr<detail::CallerState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::CallerState> state_;
};

}  // namespace rdmarpc
