#pragma once

#include <list>
#include <map>
#include <variant>

#include "rpc/channel/server_channel.h"
#include "rpc/server/connection_count.h"
#include "rpc/server/dispatcher.h"

namespace rdmarpc::detail {

/// A connection on its way from a listener to its loop. Destroying it refuses it.
struct Arrival {
  proto::Url listener;
  transport::SocketAddress peer;
  std::variant<transport::Socket, transport::Incoming> link;
  std::uint64_t id = 0;
  ConnectionCount::Ticket counted{};
};

/// One thread's part of a server: its connections, memory, reply cache and workers. For that
/// thread.
class ServerLoop {
 public:
  using Log = std::function<void(LogLevel, std::string_view)>;

  /// `log` is for any thread.
  ServerLoop(std::shared_ptr<Runtime> runtime, const ServerOptions& options, Log log);
  ServerLoop(const ServerLoop&) = delete;
  ServerLoop& operator=(const ServerLoop&) = delete;
  ~ServerLoop();

  Runtime& runtime() { return *runtime_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  /// Null for tcp://.
  transport::Provider* provider(proto::Scheme scheme);

  void update(const ServerOptions& options);
  void keep_order() { resources_.keeps_order = true; }
  void limit_credits(std::uint32_t credits) { resources_.max_grant = std::max(credits, 1U); }

  void accept(Arrival arrival);
  bool drop(std::uint64_t id);
  /// Starts no call that arrives from now on. The future is ready when the others have ended, or at
  /// the deadline.
  std::future<void> drain(transport::TimePoint deadline);
  /// After this, any thread may destroy it.
  void close();

  void add_to(ServerStatistics& totals) const;
  void add_to(std::vector<OrphanStatus>& all) const;
  void add_to(std::vector<ConnectionStatus>& all) const;

 private:
  class Connection;

  std::unique_ptr<channel::ServerChannel> open_channel(Arrival& arrival, Connection& connection);
  void check_drained();

  std::shared_ptr<Runtime> runtime_;
  ServerOptions options_;
  Log log_;
  Dispatcher dispatcher_;
  channel::ServerResources resources_;
  std::map<proto::Scheme, std::unique_ptr<transport::Provider>> providers_;
  std::list<Connection> connections_;
  std::uint64_t calls_ = 0;
  bool closed_ = false;

  std::vector<std::promise<void>> drain_waiters_;
  transport::TimePoint drain_deadline_;
  transport::Timer drain_timer_;
};

}  // namespace rdmarpc::detail
