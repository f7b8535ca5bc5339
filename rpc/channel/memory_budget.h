#pragma once

#include <array>
#include <map>

#include "transport/loop/loop.h"
#include "transport/socket_address.h"

namespace rdmarpc::channel {

/// What the records and inline messages of a server's calls take. These cannot wait for memory,
/// since they have arrived. Instead, grants shrink from half of the limit on; and beyond the limit,
/// a connection that holds more than an equal share is closed.
struct InlineMemory {
  std::uint64_t used = 0;
  std::uint64_t limit = 0;
  std::uint64_t connections = 0;
};

/// Bounds the bytes that a server's calls hold for their bulk arguments and results. A call takes
/// all that it needs at once, so that none can hold a part and wait for the rest. For the loop's
/// thread.
///
/// The less a waiter holds already, the further it may fill the budget, and the sooner it is
/// served. So no peer can starve the rest.
///
///   Line  Waiter                                             May fill
///   0     Its address holds nothing                          all
///   1     Its queue holds nothing, or its address has        seven eighths
///         lately stalled while it held memory
///   2     Its queue holds some                               half
class MemoryBudget {
 public:
  class Account;

  class Waiter : public transport::ListHook<MemoryBudget>, public transport::ListHook<Account> {
   public:
    /// It is first in its line, and may try again.
    virtual void on_budget() = 0;

   protected:
    ~Waiter() = default;

   private:
    friend class MemoryBudget;
    std::size_t line_ = 0;
  };

  /// One address's, while it has a connection or a call.
  class Account {
    friend class MemoryBudget;
    std::uint64_t held_ = 0;
    transport::TimePoint distrusted_until_;
    transport::List<Waiter, Account> waiters_;
  };

  explicit MemoryBudget(transport::Loop& loop);

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  void set_limit(std::uint64_t limit);
  [[nodiscard]] std::uint64_t used() const { return used_; }
  [[nodiscard]] bool has_waiters() const {
    return !lines_[0].empty() || !lines_[1].empty() || !lines_[2].empty();
  }

  std::shared_ptr<Account> account_of(const transport::SocketAddress& peer);
  /// Takes `bytes`, or puts the waiter in line. More than the limit is granted when it is alone.
  bool take(Waiter& waiter, Account& account, std::uint64_t bytes, bool holds_some);
  void leave(Waiter& waiter);
  /// For an address that has stalled while it held memory.
  void distrust(Account& account, transport::Duration time);
  /// `action` runs each `period` in which the first in line, an address that holds nothing, has
  /// stayed the first.
  void on_starvation(transport::Duration period, transport::Job action);
  void give_back(Account& account, std::uint64_t bytes);
  /// For when no waiter is left, after which any thread may destroy the budget.
  void stop_waking() {
    waker_.unlink();
    starvation_timer_.stop();
  }

  InlineMemory inline_memory;

 private:
  void join(Waiter& waiter, Account& account, std::size_t line);
  void wake();
  [[nodiscard]] bool is_distrusted(const Account& account) const {
    return account.distrusted_until_ > loop_.recent();
  }
  void check_starvation();

  transport::Loop& loop_;

  std::uint64_t limit_ = 0;
  std::uint64_t used_ = 0;
  std::map<transport::SocketAddress::Host, std::shared_ptr<Account>> accounts_;
  std::size_t accounts_in_use_ = 0;  ///< When they were last counted.
  std::array<transport::List<Waiter, MemoryBudget>, 3> lines_;
  transport::Task waker_;
  transport::Duration starvation_period_{};
  transport::Job on_starvation_;
  bool first_line_moved_ = false;  ///< Since the last check for starvation.
  transport::Timer starvation_timer_;
};

}  // namespace rdmarpc::channel
