#pragma once

#include <chrono>
#include <coroutine>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <rdmarpc/call.h>
#include <rdmarpc/connection_info.h>
#include <rdmarpc/event_loop.h>
#include <rdmarpc/function.h>
#include <rdmarpc/procedure.h>
#include <rdmarpc/registration.h>

namespace rdmarpc {

namespace detail {
class ClientThreads;
}
class Server;

/// A plain value. Where the URL's query has the same setting, the URL wins.
struct ClientOptions {
  /// The loop to run on. Null gives the client a thread of its own.
  EventLoop* loop = nullptr;
  /// How long its own thread spins after the last event before it sleeps.
  std::chrono::microseconds poll_time{};

  std::chrono::nanoseconds connect_timeout = std::chrono::seconds(10);
  /// For calls that set none.
  std::chrono::nanoseconds call_timeout = std::chrono::seconds(30);
  /// If false, connect() returns at once, and calls wait for a connection until their deadlines.
  bool wait_for_connection = true;
  /// If false, waiting calls fail with the reason as soon as an attempt to connect fails.
  bool wait_out_outages = true;

  /// Calls are spread over this many connections to each address: 1 to 64.
  std::uint32_t connections = 1;
  /// The most calls in flight on each, if the server grants them: 1 to 4,096.
  std::uint32_t credits = 128;
  /// The preferred size of a chunk's segments; 0 for as large as possible.
  std::uint32_t segment_bytes = 0;
  /// The largest reply that is taken on tcp://: up to 1 GiB.
  std::uint32_t max_reply_bytes = 64 << 20;
  /// Nothing means AUTH_NONE.
  std::optional<AuthSys> auth_sys{};
  /// On tcp://, connect from a port below 1024 if the process may bind one, and one is free.
  bool privileged_port = false;
  /// The connections are spread over this many threads of the client's own: 1 to `connections`.
  /// With more than 1 it takes no `loop`, callbacks run on several threads at once, and they may
  /// not use info(), statistics(), addresses() or on_warning(). A call that a callback prepares
  /// stays on its thread.
  std::uint32_t threads = 1;
  /// Whether the client's own buffers lie in transparent huge pages.
  bool huge_pages = false;
  /// Each address that a name resolves to counts as if the URL listed it. Otherwise they are taken
  /// for one server, and tried in turn.
  bool spread = false;
  /// For Client::handlers(): how many calls the server may have in flight to each connection, up to
  /// 4,096. On tcp://, which has no grants, the server's own limit counts instead.
  std::uint32_t reverse_credits = 0;
};

/// One of the addresses over which a client spreads its calls. A plain value.
struct AddressStatus {
  std::string url{};
  /// It could not be reached or has fallen silent, and has not answered since.
  bool is_down = false;
  std::uint64_t calls = 0;  ///< How many were sent to it.
};

/// Where the calling thread is, as a client sees it.
enum class Whereabouts : std::uint8_t {
  kElsewhere,
  kOnLoop,      ///< It is the thread of the client's EventLoop, outside progress().
  kInCallback,  ///< On one of the client's loops, where it must not block.
  kInChild,     ///< In a child of fork(), where the client does not work.
};

/// A plain value.
struct ClientStatistics {
  std::uint64_t calls = 0;
  std::uint64_t failures = 0;
  std::uint64_t resends = 0;
  std::uint64_t connections_made = 0;
  std::uint64_t credit_waits = 0;  ///< Calls that could not be sent at once.
  std::uint64_t calls_in_flight = 0;
  std::uint64_t calls_waiting = 0;
  std::uint32_t credits = 0;  ///< The current windows of all connections.
  TransportCounters transport{};
  /// For RDMA devices: queues, Receives and registered memory.
  std::uint64_t pinned_bytes = 0;
};

/// How long the server can reach memory that a call has shown to it.
enum class KeyLife : std::uint8_t {
  /// Only the call's own bytes, until it completes.
  kCall,
  /// On a device without memory windows, where each key costs a registration: the server can read
  /// and write all of the registered memory at any time, until the connection closes or the
  /// Registration is destroyed. Abandoning a call closes the connection. Elsewhere it is kCall.
  /// Only for a server that you trust.
  kConnection,
};

/// Calls one service, at one address or several. It reconnects when it has calls and no connection.
///
/// Threads: any number may use it at once, but none while it is moved or destroyed. Callbacks run
/// and coroutines resume on the loop's thread, where they must not block or throw.
///
/// In a child of fork(), every call on the parent's client fails at once, with its callback run
/// inside call(). Destroying it there leaves the parent's connections as they are.
class RDMARPC_API Client {
 public:
  using Callback = UniqueFunction<void(Result<Reply>)>;
  using WarningHandler = UniqueFunction<void(std::string_view)>;

  /// What async_call() returns. It belongs to its coroutine.
  class Awaiter : public std::suspend_always {
   public:
    Awaiter(Client& client, Call request) : client_(&client), request_(std::move(request)) {}
    void await_suspend(std::coroutine_handle<> caller) {
      client_->call(std::move(request_), [this, caller](Result<Reply> outcome) {
        outcome_ = std::move(outcome);
        caller.resume();
      });
    }
    Result<Reply> await_resume() { return std::move(outcome_); }

   private:
    Client* client_;
    Call request_;
    Result<Reply> outcome_ = Error{};
  };

  /// Blocks while a host name is looked up and, by default, until a connection stands.
  static Result<Client> connect(std::string_view url, const ClientOptions& options = {});

  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  /// Like close().
  ~Client();

  [[nodiscard]] Call prepare(const Procedure& procedure);
  [[nodiscard]] Call prepare(const Procedure& procedure, const AuthSys& credentials);
  /// A call that goes nowhere, and succeeds with no results after `time`. With it a callback or a
  /// coroutine waits before it tries again, or gets onto the client's thread.
  [[nodiscard]] Call pause(std::chrono::nanoseconds time);

  /// XIDs otherwise count up from a random number.
  void set_next_xid(std::uint32_t xid);

  /// `done` runs exactly once, and never inside this function. By then, whatever the outcome, the
  /// server can no longer touch the call's memory.
  void call(Call request, Callback done);
  /// Blocks. On an EventLoop's thread it drives that loop meanwhile; in a callback it is refused.
  Result<Reply> call(Call request);
  /// For co_await. The coroutine must not be destroyed while it waits.
  [[nodiscard]] Awaiter async_call(Call request) { return {*this, std::move(request)}; }

  /// Completes the call with kCancelled soon, unless its outcome is already known.
  void cancel(CallId id);
  /// Cancels all calls, and later ones too. Their callbacks have run when this returns, unless it
  /// is itself called from a callback: then they run right after that one. That holds for the calls
  /// that those callbacks start too, but it gives up on one that retries kCancelled 100,000 times.
  void close();

  /// `handler` is told, on the loop's thread, of results that were larger than their call allowed
  /// for: once for each procedure on each of the client's threads. They get through on tcp://, and
  /// can fail on RDMA. It is also told when a lasting key cannot be made, or a port goes down.
  void on_warning(WarningHandler handler);

  /// Answers the calls that the server makes through its Caller. Add to it before you ask the
  /// server for calls. It runs on the client's threads, logs to on_warning(), and stops with the
  /// client. Throws std::logic_error without ClientOptions::reverse_credits.
  [[nodiscard]] Server& handlers();
  /// `handler` runs on the loop's thread when a connection that stood is lost or replaced. The
  /// server's Caller then ends, so ask again for the calls that you want. A replaced connection
  /// lasts until its calls are done, and the server may call on both meanwhile.
  void on_connection_lost(UniqueFunction<void()> handler);

  /// The memory must be writable.
  [[nodiscard]] Registration register_memory(MutableBytes memory);
  [[nodiscard]] Registration register_memory(MutableBytes memory, KeyLife keys);
  /// Of the latest connection, if there has been one.
  [[nodiscard]] std::optional<ConnectionInfo> info() const;
  [[nodiscard]] ClientStatistics statistics() const;
  /// In the URL's order.
  [[nodiscard]] std::vector<AddressStatus> addresses() const;
  [[nodiscard]] Whereabouts whereabouts() const;

 private:
  friend class detail::ClientThreads;
  explicit Client(std::unique_ptr<detail::ClientThreads> threads);
  std::unique_ptr<detail::ClientThreads> threads_;
};

}  // namespace rdmarpc
