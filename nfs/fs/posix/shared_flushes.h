#pragma once

#include <condition_variable>
#include <mutex>

#include <boost/intrusive/list.hpp>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Lets changes to one file or directory share a flush. While one flush runs, later changes gather,
/// and the next flush is for all of them. For any thread; it allocates nothing.
class SharedFlushes {
 public:
  /// Returns the error of a flush that began after this call did, or of one that failed meanwhile.
  /// `flush` returns 0 or an errno value, and must not throw.
  template <typename Flush>
  int run(const Node& node, Flush flush) {
    Waiter self;
    self.inode = {node.device(), node.inode()};
    std::unique_lock lock(mutex_);
    self.leads = std::ranges::count(waiters_, self.inode, &Waiter::inode) == 0;
    waiters_.push_back(self);
    self.has_news.wait(lock, [&] { return self.leads || self.error; });
    if (self.error) return *self.error;

    for (Waiter& waiter : waiters_) waiter.is_covered |= waiter.inode == self.inode;
    lock.unlock();
    const int error = flush();
    lock.lock();
    tell_waiters(self, error);
    return error;
  }

 private:
  struct Waiter : boost::intrusive::list_base_hook<> {
    std::pair<dev_t, std::uint64_t> inode;
    bool leads = false;
    bool is_covered = false;  ///< It came before the flush began.
    std::optional<int> error;
    std::condition_variable has_news;
  };

  void tell_waiters(const Waiter& leader, int error) {
    bool has_next_leader = false;
    for (auto next = waiters_.begin(); next != waiters_.end();) {
      Waiter& waiter = *next++;
      if (waiter.inode != leader.inode) continue;
      // The kernel reports a failed write-back once, and it may have held a later change too.
      if (waiter.is_covered || error != 0) {
        waiter.error = error;
        waiters_.erase(waiters_.iterator_to(waiter));
        waiter.has_news.notify_one();
      } else if (!std::exchange(has_next_leader, true)) {
        waiter.leads = true;
        waiter.has_news.notify_one();
      }
    }
  }

  std::mutex mutex_;
  boost::intrusive::list<Waiter> waiters_;  ///< At most one for each worker.
};

}  // namespace rdmarpc::nfs::posix
