#pragma once

#include <array>

#include "transport/loop.h"

namespace rdmarpc::channel {

/// Bounds the bytes that a server's calls hold for their bulk arguments and results. A call takes
/// all that it needs at once, so that none can hold a part and wait for the rest. For the loop's
/// thread.
class MemoryBudget {
 public:
  class Waiter : public transport::ListHook<MemoryBudget> {
   public:
    /// It is first in its line, and may try again.
    virtual void on_budget() = 0;

   protected:
    ~Waiter() = default;

   private:
    friend class MemoryBudget;
    bool holds_some_ = false;
  };

  explicit MemoryBudget(transport::Loop& loop)
      : waker_(loop, [this] {
          for (auto& line : lines_) {
            if (!line.empty()) line.front().on_budget();
          }
        }) {}

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  void set_limit(std::uint64_t limit) {
    limit_ = limit;
    wake();
  }
  [[nodiscard]] std::uint64_t used() const { return used_; }
  [[nodiscard]] bool has_waiters() const { return !lines_[0].empty() || !lines_[1].empty(); }

  /// Takes `bytes`, or puts the waiter in line. Half of the budget is kept for those that hold
  /// none, and they go first, so that peers that stall with many calls cannot take it all. More
  /// than the limit is granted when it is alone.
  bool take(Waiter& waiter, std::uint64_t bytes, bool holds_some) {
    if (std::exchange(waiter.holds_some_, holds_some) != holds_some) leave(waiter);
    auto& line = lines_.at(holds_some ? 1 : 0);
    const bool first =
        (line.empty() || &line.front() == &waiter) && (!holds_some || lines_[0].empty());
    if (!first || (used_ > 0 && used_ + bytes > (holds_some ? limit_ / 2 : limit_))) {
      if (!waiter.is_linked()) line.push_back(waiter);
      return false;
    }
    used_ += bytes;
    leave(waiter);
    return true;
  }

  void leave(Waiter& waiter) {
    if (!waiter.is_linked()) return;
    waiter.unlink();
    wake();
  }

  void give_back(std::uint64_t bytes) {
    used_ -= bytes;
    wake();
  }

  /// For when no waiter is left, after which any thread may destroy the budget.
  void stop_waking() { waker_.unlink(); }

  /// What the records and inline messages of calls take. These never wait: they have arrived.
  std::uint64_t inline_bytes = 0;

 private:
  void wake() {
    if (has_waiters()) waker_.schedule();
  }

  std::uint64_t limit_ = 0;
  std::uint64_t used_ = 0;
  std::array<transport::List<Waiter, MemoryBudget>, 2> lines_;
  transport::Task waker_;
};

}  // namespace rdmarpc::channel
