#pragma once

#include "transport/loop.h"

namespace rdmarpc::channel {

/// Bounds the bytes that a server's calls hold for their arguments and results. A call takes all
/// that it needs at once, so that none can hold a part and wait for the rest. For the loop's
/// thread.
class MemoryBudget {
 public:
  class Waiter : public transport::ListHook<MemoryBudget> {
   public:
    /// It is first in line, and may try again.
    virtual void on_budget() = 0;

   protected:
    ~Waiter() = default;
  };

  MemoryBudget(transport::Loop& loop, std::uint64_t limit)
      : limit_(limit), waker_(loop, [this] {
          if (!waiters_.empty()) waiters_.front().on_budget();
        }) {}

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  [[nodiscard]] std::uint64_t used() const { return used_; }

  [[nodiscard]] bool has_waiters() const { return !waiters_.empty(); }

  /// Takes `bytes`, or puts the waiter in line. More than the limit is granted when it is alone.
  bool take(Waiter& waiter, std::uint64_t bytes) {
    const bool first = waiters_.empty() || &waiters_.front() == &waiter;
    if (!first || (used_ > 0 && used_ + bytes > limit_)) {
      if (!waiter.is_linked()) waiters_.push_back(waiter);
      return false;
    }
    used_ += bytes;
    leave(waiter);
    return true;
  }

  void leave(Waiter& waiter) {
    waiter.unlink();
    wake();
  }

  void give_back(std::uint64_t bytes) {
    used_ -= bytes;
    wake();
  }

  /// For when no waiter is left, after which any thread may destroy the budget.
  void stop_waking() { waker_.unlink(); }

 private:
  void wake() {
    if (!waiters_.empty()) waker_.schedule();
  }

  std::uint64_t limit_;
  std::uint64_t used_ = 0;
  transport::List<Waiter, MemoryBudget> waiters_;
  transport::Task waker_;
};

}  // namespace rdmarpc::channel
