#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <vector>

#include "transport/socket_address.h"

namespace rdmarpc::detail {

/// A server's connections: in all, by address and by loop. For any thread.
class ConnectionCount : public std::enable_shared_from_this<ConnectionCount> {
 public:
  using Host = transport::SocketAddress::Host;
  using ByLoop = std::vector<std::uint32_t>;
  struct Counts {
    ByLoop all;
    ByLoop of_host;
  };

  /// A connection counts while it has this.
  class Ticket {
   public:
    Ticket() = default;
    Ticket(std::shared_ptr<ConnectionCount> count, const Host& host, std::size_t loop)
        : count_(std::move(count)), host_(host), loop_(loop) {}
    Ticket(Ticket&&) = default;
    Ticket& operator=(Ticket&& other) noexcept {
      std::swap(count_, other.count_);
      std::swap(host_, other.host_);
      std::swap(loop_, other.loop_);
      return *this;
    }
    ~Ticket() {
      if (count_) count_->remove(host_, loop_);
    }

   private:
    std::shared_ptr<ConnectionCount> count_;
    Host host_{};
    std::size_t loop_ = 0;
  };

  explicit ConnectionCount(std::size_t loops) : all_(loops) {}

  static std::uint32_t sum(const ByLoop& counts) {
    return std::reduce(counts.begin(), counts.end());
  }

  [[nodiscard]] Counts get(const Host& host) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_host_.find(host);
    return {all_, found != by_host_.end() ? found->second : ByLoop(all_.size())};
  }

  Ticket add(const Host& host, std::size_t loop) {
    const std::scoped_lock lock(mutex_);
    ++by_host_.try_emplace(host, all_.size()).first->second[loop];
    ++all_[loop];
    return {shared_from_this(), host, loop};
  }

 private:
  void remove(const Host& host, std::size_t loop) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_host_.find(host);
    --all_[loop];
    --found->second[loop];
    if (sum(found->second) == 0) by_host_.erase(found);
  }

  std::mutex mutex_;
  ByLoop all_;
  std::map<Host, ByLoop> by_host_;
};

}  // namespace rdmarpc::detail
