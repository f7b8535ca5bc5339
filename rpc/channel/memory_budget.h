#pragma once

#include <array>
#include <map>
#include <mutex>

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
/// all that it needs at once, so that none can hold a part and wait for the rest. Each loop has
/// one of these, for its own thread, and they may all draw on one Pool.
///
/// The less a waiter holds already, the further it may fill the budget, and the sooner it is
/// served. So no peer can starve the rest.
///
///   Line  Waiter                                             May fill
///   0     Its address holds nothing                          all
///   1     Its queue holds nothing, or its address has        seven eighths
///         lately stalled while it held memory
///   2     Its queue holds some                               half
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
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
    MemoryBudget* home_ = nullptr;  ///< Of its loop.
  };

  /// One address's, while it has a connection or a call.
  class Account {
    friend class MemoryBudget;
    std::uint64_t held_ = 0;
    transport::TimePoint distrusted_until_;
    transport::List<Waiter, Account> waiters_;
  };

  /// The bytes, and the lines for them.
  class Pool {  // NOLINT(*.Padding): the lock has a cache line of its own.
   public:
    /// Only one that several loops share takes a lock.
    explicit Pool(bool is_shared) : is_shared_(is_shared) {}

   private:
    friend class MemoryBudget;
    std::unique_lock<std::mutex> lock() {
      return is_shared_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
    }

    // These are read without the lock, and seldom written.
    bool is_shared_;
    std::atomic<std::uint64_t> limit_ = 0;
    std::atomic<bool> has_waiters_ = false;

    alignas(64) std::mutex mutex_;
    std::uint64_t used_ = 0;
    std::map<transport::SocketAddress::Host, std::shared_ptr<Account>> accounts_;
    std::size_t accounts_in_use_ = 0;  ///< When they were last counted.
    std::array<transport::List<Waiter, MemoryBudget>, 3> lines_;
    bool first_line_moved_ = false;       ///< Since the last check for starvation.
    std::vector<MemoryBudget*> members_;  ///< Those that have not stopped.
  };

  MemoryBudget(transport::Loop& loop, std::shared_ptr<Pool> pool);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget() { leave_pool(); }

  [[nodiscard]] std::uint64_t limit() const {
    return pool_->limit_.load(std::memory_order_relaxed);
  }
  void set_limit(std::uint64_t limit);
  /// By this loop's calls.
  [[nodiscard]] std::uint64_t used() const { return used_here_; }
  /// On any loop.
  [[nodiscard]] bool has_waiters() const {
    return pool_->has_waiters_.load(std::memory_order_relaxed);
  }

  std::shared_ptr<Account> account_of(const transport::SocketAddress& peer);
  /// Takes `bytes`, or puts the waiter in line. More than the limit is granted when it is alone.
  bool take(Waiter& waiter, Account& account, std::uint64_t bytes, bool holds_some);
  void leave(Waiter& waiter);
  /// For an address that has stalled while it held memory.
  void distrust(Account& account, transport::Duration time);
  /// `action` runs each `period` in which the first in line, an address that holds nothing, has
  /// stayed the first. It runs on every loop, since any may have the peer that is to blame.
  void on_starvation(transport::Duration period, transport::Job action);
  void give_back(Account& account, std::uint64_t bytes);
  /// For when it has no waiter left, after which any thread may destroy it.
  void stop_waking();

  InlineMemory inline_memory;  ///< Each loop has its own, so that an empty call shares nothing.

 private:
  // These need the pool's lock.
  void join(Waiter& waiter, Account& account, std::size_t line);
  void leave_line(Waiter& waiter);
  void wake_first_waiters();
  /// Has `member` run `action` on its own thread.
  static void ask(MemoryBudget& member, void (*action)(MemoryBudget&));
  [[nodiscard]] bool is_distrusted(const Account& account) const {
    return account.distrusted_until_ > loop_.recent();
  }

  void serve_waiters();
  void check_starvation();
  void leave_pool();

  transport::Loop& loop_;
  std::shared_ptr<Pool> pool_;
  std::uint64_t used_here_ = 0;
  transport::Task waker_;
  std::atomic<bool> wake_is_posted_ = false;
  bool stopped_ = false;
  transport::Duration starvation_period_{};
  transport::Job on_starvation_;
  transport::Timer starvation_timer_;
};

}  // namespace rdmarpc::channel
