#pragma once

#include <list>
#include <map>

#include "rpc/channel/server_channel.h"
#include "rpc/dispatcher.h"
#include "rpc/runtime.h"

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
  Result<std::string> listen(const proto::Url& url, const transport::SocketAddress& address);
  void limit_credits(std::uint32_t credits) { resources_.max_grant = std::max(credits, 1U); }
  /// Stops listening. The future is ready when no call is in progress, or `grace` has passed.
  std::future<void> drain(transport::Duration grace);
  void close();
  [[nodiscard]] ServerStatistics statistics() const;

 private:
  class Connection;

  /// Makes the handler for a listener whose connections `accept` turns into channels.
  template <typename Accepted, typename Accept>
  transport::AcceptHandler<Accepted> acceptor(const channel::Settings& settings, Accept accept);
  void check_drained();
  void log(LogLevel level, std::string_view message) const;

  std::shared_ptr<Runtime> runtime_;
  ServerOptions options_;
  Dispatcher dispatcher_;
  channel::ServerResources resources_;
  std::map<proto::Scheme, std::unique_ptr<transport::Provider>> providers_;
  std::vector<std::unique_ptr<transport::Listener>> listeners_;
  std::list<Connection> connections_;
  std::uint64_t calls_ = 0;

  std::vector<std::promise<void>> drain_waiters_;
  transport::TimePoint drain_deadline_;
  transport::Timer drain_timer_;
};

}  // namespace rdmarpc::detail
