#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Makes "attributes before, change, attributes after" one step among our own calls. A client
/// keeps its cache if the first match what it has (RFC 1813, 2.6). For any thread.
class InodeLocks {
 public:
  /// Takes both at once, so that no order can deadlock. They may be the same.
  class Guard {
   public:
    Guard(InodeLocks& locks, const Node& node) : Guard(locks, node, node) {}
    Guard(InodeLocks& locks, const Node& first, const Node& second)
        : locks_(locks),
          first_(first.device(), first.inode()),
          second_(second.device(), second.inode()) {
      std::set both{first_, second_};  // Allocated first, so that a failure leaves neither held.
      std::unique_lock lock(locks_.mutex_);
      locks_.released_.wait(
          lock, [&] { return !locks_.held_.contains(first_) && !locks_.held_.contains(second_); });
      locks_.held_.merge(both);
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      const std::scoped_lock lock(locks_.mutex_);
      locks_.held_.erase(first_);
      locks_.held_.erase(second_);
      locks_.released_.notify_all();
    }

   private:
    InodeLocks& locks_;
    std::pair<dev_t, std::uint64_t> first_;
    std::pair<dev_t, std::uint64_t> second_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::pair<dev_t, std::uint64_t>> held_;
};

}  // namespace rdmarpc::nfs::posix
