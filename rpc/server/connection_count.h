#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "transport/socket_address.h"

namespace rdmarpc::detail {

/// A server's connections, in all and by address. For any thread.
class ConnectionCount : public std::enable_shared_from_this<ConnectionCount> {
 public:
  using Host = transport::SocketAddress::Host;
  struct Counts {
    std::uint32_t all = 0;
    std::uint32_t of_host = 0;
  };

  [[nodiscard]] Counts get(const Host& host) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_host_.find(host);
    return {all_, found != by_host_.end() ? found->second : 0};
  }

  struct Remove {
    Remove() : host() {}
    Remove(const Host& from, std::shared_ptr<ConnectionCount> count)
        : host(from), keeps_alive(std::move(count)) {}

    Host host;
    std::shared_ptr<ConnectionCount> keeps_alive;
    void operator()(ConnectionCount* count) const { count->remove(host); }
  };
  /// A connection counts while it has this.
  using Ticket = std::unique_ptr<ConnectionCount, Remove>;

  Ticket add(const Host& host) {
    const std::scoped_lock lock(mutex_);
    ++by_host_[host];
    ++all_;
    return {this, Remove{host, shared_from_this()}};
  }

 private:
  void remove(const Host& host) {
    const std::scoped_lock lock(mutex_);
    --all_;
    if (--by_host_[host] == 0) by_host_.erase(host);
  }

  std::mutex mutex_;
  std::uint32_t all_ = 0;
  std::map<Host, std::uint32_t> by_host_;
};

}  // namespace rdmarpc::detail
