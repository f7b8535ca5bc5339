#pragma once

#include <list>
#include <map>

#include "rpc/server/accepted_connection.h"

namespace rdmarpc::detail {

/// One thread's part of a server: its connections, its workers, and its way to the memory and the
/// reply cache. For that thread.
class ServerLoop {
 public:
  /// `log` is for any thread.
  ServerLoop(std::uint32_t index, std::shared_ptr<Runtime> runtime, const LoopShares& shares,
             const ServerOptions& options, Log log);
  ServerLoop(const ServerLoop&) = delete;
  ServerLoop& operator=(const ServerLoop&) = delete;
  ~ServerLoop();

  Runtime& runtime() { return *runtime_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  /// Null for tcp://.
  transport::Provider* provider(const transport::Scheme& scheme);

  void update(const ServerOptions& options);
  void limit_credits(std::uint32_t credits) {
    resources_.grant_limits.most = std::max(credits, 1U);
  }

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
  std::unique_ptr<channel::ServerChannel> open_channel(Arrival& arrival,
                                                       AcceptedConnection& connection);
  void remove(std::list<AcceptedConnection>::iterator connection);
  void tell_of_orphans();
  void check_drained();

  std::uint32_t index_;
  std::uint32_t sharers_;  ///< The loops that have the same LoopShares, this one included.
  std::shared_ptr<Runtime> runtime_;
  ServerOptions options_;
  Log log_;
  Dispatcher dispatcher_;
  channel::ServerResources resources_;
  std::map<const transport::Scheme*, std::unique_ptr<transport::Provider>> providers_;
  std::list<AcceptedConnection> connections_;
  std::uint64_t refused_ = 0;
  bool closed_ = false;

  std::vector<std::promise<void>> drain_waiters_;
  transport::TimePoint drain_deadline_;
  transport::Timer drain_timer_;
};

}  // namespace rdmarpc::detail
