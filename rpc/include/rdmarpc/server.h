#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <rdmarpc/caller.h>
#include <rdmarpc/event_loop.h>
#include <rdmarpc/registration.h>
#include <rdmarpc/request.h>
#include <rdmarpc/server_status.h>

namespace rdmarpc {

namespace detail {
class ServerCore;
}

/// Where a handler runs.
enum class RunOn : std::uint8_t {
  kLoop,     ///< The connection's own thread: the fastest, for handlers that never block.
  kWorker,   ///< One of the server's workers. Several calls may run at once. Those that have
             ///< not started when their connection closes never do.
  kInOrder,  ///< One thread that all such handlers share, in each connection's order of arrival.
};

/// What listen() does on rdma:// while no device has the address.
enum class IfNoDevice : std::uint8_t {
  kFail,
  kWait,  ///< It succeeds, logs a warning, and tries again each second. It needs a port.
};

/// How a server with several loops gives its connections to them.
enum class Spread : std::uint8_t {
  /// One address's connections share a loop. Each loop has its own part of the memory, its own
  /// reply cache, and its own limit of workers.
  kByAddress,
  /// One address's connections go to different loops, and others to the least busy. The memory for
  /// bulk data, the reply cache and the limit of workers are the whole server's.
  kByLoad,
};

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarning, kError };

/// A plain value. Where a listener's URL has the same setting, the URL wins.
struct ServerOptions {
  /// The loop to run on. Null gives the server a thread of its own.
  EventLoop* loop = nullptr;
  /// How long its own thread spins after the last event before it sleeps.
  std::chrono::microseconds poll_time{};

  /// The loops that connections are spread over: 1 to 256. All but the first are threads of the
  /// server's own. See `spread`.
  /// With more than 1, a handler runs on several loops at once, RunOn::kInOrder is refused, and
  /// code on a loop may use only this server's stop(), logger() and register_memory().
  std::uint32_t threads = 1;
  /// The most threads for RunOn::kWorker: at least 1. They start when they are needed, and each
  /// loop can always have one.
  std::uint32_t workers = 8;

  /// The calls that each connection may have in flight: 1 to 4,096.
  std::uint32_t credits = 128;
  /// The most RDMA Reads outstanding on each connection (ORD): up to 254.
  std::uint32_t read_depth = 128;
  /// The largest Send: a multiple of 1,024, up to 256 KiB.
  std::uint32_t inline_bytes = 4096;
  /// The largest call: up to 1 GiB.
  std::uint32_t max_call_bytes = 17 << 20;
  /// The budget for all calls: 5/8 for their bulk data, beyond which they wait; 2/8 for their
  /// inline messages; and 1/8 for the reply cache.
  std::uint64_t memory_bytes = 512 << 20;
  /// Connections beyond these are closed at once.
  std::uint32_t max_connections = 16384;
  std::uint32_t max_connections_per_address = 2048;
  /// How long a cached reply is kept, if there is room.
  std::chrono::nanoseconds reply_cache_time = std::chrono::minutes(5);
  /// A peer is dropped if it has vanished, owes data, or takes no reply, for this long.
  std::chrono::nanoseconds peer_timeout = std::chrono::seconds(30);
  /// How long a new connection may take to set itself up.
  std::chrono::nanoseconds handshake_timeout = std::chrono::seconds(10);

  /// Whether statistics have latencies and waiting times, which takes a few clock readings a call.
  bool measures_time = false;

  /// The library prints nothing itself. This runs on the first loop's thread. Of each level but
  /// kDebug, it gets at most 20 messages in 10 seconds, and then the number that were left out.
  std::function<void(LogLevel, std::string_view)> log{};

  Spread spread = Spread::kByAddress;

  /// The most memory that RDMA devices may pin; 0 for no limit. Connections may have half of it,
  /// and further ones are refused. With `loop`, it is for everything on that loop.
  std::uint64_t max_pinned_bytes = 0;
  /// Whether buffers lie in transparent huge pages. update() cannot turn it off.
  bool huge_pages = false;

  /// The most calls in flight to each client, through its Caller: up to 4,096. On RDMA each takes
  /// a Receive on every connection.
  std::uint32_t reverse_credits = 8;
};

/// How one procedure's calls are treated on the way to their handler.
struct ProcedureOptions {
  /// Sees each call first, on the loop's thread, and so must not block. A call that it leaves
  /// unanswered goes on to the handler, with its arguments unread and its results empty.
  UniqueFunction<void(Request&)> shortcut{};
  /// For a procedure that is not safe to run twice: a call that is sent again gets the first one's
  /// reply, while that is in the cache.
  bool cache_replies = false;
  /// Tells from the arguments how much the handler will allocate for its reply. On tcp://, where no
  /// chunk says so, the call waits until the budget has that.
  UniqueFunction<std::uint64_t(XdrReader)> reply_bytes{};
  /// On RDMA, sees a call before its Read chunks are fetched, with the arguments that come before
  /// them. It runs on the loop's thread. If it fills in results and returns true, they are sent as
  /// an error, and the data stays where it is. It never sees a call that the reply cache may know.
  UniqueFunction<bool(const sockaddr& peer, XdrReader args, Encoder& results)> turn_away{};
};

/// Serves every program that is added to it on every listener.
///
/// Threads: any number may use it at once, but none while it is moved or destroyed. Its own workers
/// may not destroy it. A handler may keep its Request, and answer later from any thread.
class RDMARPC_API Server {
 public:
  /// If it throws, the caller gets SYSTEM_ERR.
  using Handler = UniqueFunction<void(Request)>;

  /// Throws std::invalid_argument for an option out of range.
  explicit Server(const ServerOptions& options = {});
  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  /// Like stop().
  ~Server();

  /// Procedure 0 of each program and version answers by itself, unless it is added.
  /// Throws std::invalid_argument if the procedure has a handler already.
  void add(const Procedure& procedure, Handler handler, RunOn place = RunOn::kLoop);
  /// The same for every procedure of a version that has no handler of its own, 0 included.
  void add_version(std::uint32_t program, std::uint32_t version, Handler handler,
                   RunOn place = RunOn::kLoop);
  /// Throws std::invalid_argument unless add() has given the procedure a handler.
  void configure(const Procedure& procedure, ProcedureOptions options);
  /// Returns the URL that it listens on, without the query. Port 0 takes a free port.
  /// A listener whose RDMA device is removed comes back with it.
  Result<std::string> listen(std::string_view url, IfNoDevice missing = IfNoDevice::kFail);

  /// Takes the limits of `options`: all but loop, poll_time, threads, spread and log. Connections
  /// that are open keep their sizes, depth and timeout, and never get more credits than they began
  /// with. Throws std::invalid_argument, and then changes nothing.
  void update(const ServerOptions& options);
  /// Caps the grant of every connection, from its next reply on. At least 1.
  void limit_credits(std::uint32_t credits);
  /// Stops listening, gives the calls in progress up to `grace` to finish and starts no other,
  /// closes every connection, and waits for running handlers. On the loop's thread, inside a
  /// handler or callback, it only closes, and does so after that has returned. On a worker it does
  /// not wait for other handlers.
  void stop(std::chrono::nanoseconds grace = {});

  /// For services: leads to ServerOptions::log, within its limit. The result is for any thread,
  /// and may outlive the server.
  [[nodiscard]] std::function<void(LogLevel, std::string_view)> logger() const;
  /// For the memory of bulk results. It must be writable.
  [[nodiscard]] Registration register_memory(MutableBytes memory);
  /// These ask every loop, and no worker.
  [[nodiscard]] ServerStatistics statistics() const;
  [[nodiscard]] std::vector<ProcedureStatistics> procedures() const;
  [[nodiscard]] std::vector<ConnectionStatus> connections() const;
  [[nodiscard]] std::vector<OrphanStatus> orphans() const;
  [[nodiscard]] std::vector<ListenerStatus> listeners() const;
  /// Closes one connection. False if there is none with this id.
  bool drop(std::uint64_t connection_id);

 private:
  friend class detail::ServerCore;
  /// With one parameter, it would make `Server({})` ambiguous.
  Server(std::shared_ptr<detail::ServerCore> core, std::nullptr_t /*unused*/)
      : core_(std::move(core)) {}
  std::shared_ptr<detail::ServerCore> core_;
};

}  // namespace rdmarpc
