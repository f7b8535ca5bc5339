#pragma once

#include <sys/socket.h>

#include <string>

#include <rdmarpc/error.h>
#include <rdmarpc/function.h>
#include <rdmarpc/procedure.h>
#include <rdmarpc/xdr.h>

namespace rdmarpc {

namespace channel {
struct ServerCall;
}
class Caller;

/// One call, and the right to answer it once. Dropped unanswered, it answers SYSTEM_ERR.
/// After an answer or a move it is empty, and may only be assigned to or destroyed.
///
/// Threads: any, one at a time. It may outlive its connection and its server.
class RDMARPC_API Request {
 public:
  Request() = default;
  explicit Request(channel::ServerCall* call) : call_(call) {}
  Request(Request&& other) noexcept : call_(std::exchange(other.call_, nullptr)) {}
  Request& operator=(Request&& other) noexcept;
  ~Request();
  explicit operator bool() const { return call_ != nullptr; }

  [[nodiscard]] const Procedure& procedure() const;
  [[nodiscard]] std::uint32_t xid() const;
  /// Null for AUTH_NONE.
  [[nodiscard]] const AuthSys* auth_sys() const;
  /// True on rdma:// and iwarp://.
  [[nodiscard]] bool over_rdma() const;
  /// Whether the caller's port says anything about its privileges. On RDMA it does not, since
  /// Linux's client does not choose its port there.
  [[nodiscard]] bool could_choose_port() const;
  /// An IPv4 or IPv6 address.
  [[nodiscard]] const sockaddr& peer_address() const;
  /// The same as text, with the port.
  [[nodiscard]] std::string peer() const;
  /// As in ConnectionStatus. No other connection of this server ever has it.
  [[nodiscard]] std::uint64_t connection_id() const;
  /// A handle to keep, for calls back on this call's connection. It fails with kDisconnected if
  /// that has closed, and with kInvalid if the server has no reverse credits.
  [[nodiscard]] Result<Caller> caller() const;

  /// Bulk arguments read as opaques. What it returns stays valid until the reply has gone.
  XdrReader& args();
  Encoder& results();
  /// How many more bytes of results can reach the caller, apart from bulk items that have a chunk.
  [[nodiscard]] std::size_t room() const;
  /// The size of the chunk that the caller offered for its bulk result of this index. An item
  /// without one takes from room().
  [[nodiscard]] std::optional<std::size_t> bulk_room(std::size_t index = 0) const;
  /// Memory for bulk results that lasts until the reply has gone. It holds earlier calls' bytes,
  /// so send only what you have filled.
  MutableBytes allocate(std::size_t bytes);
  /// Runs `action`, on any thread, when the memory given to results() is no longer needed.
  void on_release(UniqueFunction<void()> action);

  /// Whether the call's connection has closed, so that no answer can reach it.
  [[nodiscard]] bool caller_is_gone() const;
  /// Runs `action` on the connection's thread if that closes before the call is answered, and never
  /// inside this function. It replaces an earlier action. An answer from another thread may cross
  /// it, so it should look the request up. False, and nothing runs, if the caller has already gone.
  [[nodiscard]] bool on_caller_gone(UniqueFunction<void()> action);

  /// What callers allow for the results, apart from bulk data. Larger ones work on tcp:// alone, so
  /// the log warns of them.
  void declare_max_results(std::size_t bytes);
  /// Makes statistics count this call as an error, though it gets results.
  void count_as_error();
  /// For an answer that says "try again": the reply cache does not keep it, so the same call runs
  /// if it is sent again.
  void count_as_not_run();

  /// Sends results(); or GARBAGE_ARGS if args() has failed.
  void reply() &&;
  /// For kProgUnavail, kProcUnavail, kGarbageArgs and kSystemErr.
  void reject(Status status) && { std::move(*this).reject(Rejection{.status = status}); }
  void reject(const Rejection& rejection) &&;
  /// For one-way procedures. It sends nothing on tcp://; on RDMA, where only a reply returns the
  /// caller's credit, it sends SYSTEM_ERR.
  void ignore() &&;

 private:
  void finish();
  channel::ServerCall* call_ = nullptr;
};

}  // namespace rdmarpc
