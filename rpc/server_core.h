#pragma once

#include <list>
#include <map>

#include "rpc/channel/server_channel.h"
#include "rpc/dispatcher.h"
#include "rpc/listeners.h"

namespace rdmarpc::detail {

/// A server's listeners and connections. For the loop's thread.
class ServerCore {
 public:
  ServerCore(std::shared_ptr<Runtime> runtime, ServerOptions options);
  ServerCore(const ServerCore&) = delete;
  ServerCore& operator=(const ServerCore&) = delete;
  ~ServerCore();

  Runtime& runtime() { return *runtime_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  void keep_order() { resources_.keeps_order = true; }
  Result<std::string> listen(const proto::Url& url, const transport::SocketAddress& address,
                             IfNoDevice missing);
  /// For any thread, as is its result.
  [[nodiscard]] std::function<void(LogLevel, std::string_view)> logger() const;
  void limit_credits(std::uint32_t credits) { resources_.max_grant = std::max(credits, 1U); }
  /// Stops listening. The future is ready when no call is in progress, or `grace` has passed.
  std::future<void> drain(transport::Duration grace);
  void close();
  [[nodiscard]] ServerStatistics statistics() const;

 private:
  class Connection;

  void accept(const transport::SocketAddress& peer, Listeners::Accept make_channel);
  void check_drained();

  std::shared_ptr<Runtime> runtime_;
  ServerOptions options_;
  std::shared_ptr<LimitedLog> log_;
  Dispatcher dispatcher_;
  channel::ServerResources resources_;
  Listeners listeners_;
  std::list<Connection> connections_;
  std::map<transport::SocketAddress::Host, std::uint32_t> connections_by_host_;
  std::uint64_t refused_ = 0;
  std::uint64_t calls_ = 0;

  std::vector<std::promise<void>> drain_waiters_;
  transport::TimePoint drain_deadline_;
  transport::Timer drain_timer_;
};

}  // namespace rdmarpc::detail
