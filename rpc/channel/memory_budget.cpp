#include "rpc/channel/memory_budget.h"

namespace rdmarpc::channel {
namespace {

/// How far each line may fill the budget.
constexpr std::array<std::uint64_t, 3> kEighths{8, 7, 4};

}  // namespace

MemoryBudget::MemoryBudget(transport::Loop& loop, std::shared_ptr<Pool> pool)
    : loop_(loop),
      pool_(std::move(pool)),
      waker_(loop, [this] { serve_waiters(); }),
      starvation_timer_(loop, [this] { check_starvation(); }) {
  const auto lock = pool_->lock();
  pool_->members_.push_back(this);
}

void MemoryBudget::leave_pool() {
  const auto lock = pool_->lock();
  std::erase(pool_->members_, this);
}

void MemoryBudget::stop_waking() {
  leave_pool();
  stopped_ = true;
  waker_.unlink();
  starvation_timer_.stop();
}

void MemoryBudget::ask(MemoryBudget& member, void (*action)(MemoryBudget&)) {
  member.loop_.post([weak = member.weak_from_this(), action] {
    if (const auto budget = weak.lock(); budget && !budget->stopped_) action(*budget);
  });
}

void MemoryBudget::on_starvation(transport::Duration period, transport::Job action) {
  starvation_period_ = period;
  on_starvation_ = std::move(action);
}

/// The loop of the first in line keeps the time.
void MemoryBudget::check_starvation() {
  {
    const auto lock = pool_->lock();
    const auto& neediest = pool_->lines_[0];
    if (neediest.empty() || neediest.front().home_ != this) return;
    starvation_timer_.start(starvation_period_);
    if (std::exchange(pool_->first_line_moved_, false)) return;
    for (MemoryBudget* member : pool_->members_) {
      if (member != this) ask(*member, [](MemoryBudget& other) { other.on_starvation_(); });
    }
  }
  on_starvation_();
}

void MemoryBudget::distrust(Account& account, transport::Duration time) {
  const auto lock = pool_->lock();
  account.distrusted_until_ = loop_.after(time);
}

void MemoryBudget::set_limit(std::uint64_t limit) {
  const auto lock = pool_->lock();
  pool_->limit_ = limit;
  wake_first_waiters();
}

std::shared_ptr<MemoryBudget::Account> MemoryBudget::account_of(
    const transport::SocketAddress& peer) {
  const auto lock = pool_->lock();
  auto& accounts = pool_->accounts_;
  if (accounts.size() > 2 * pool_->accounts_in_use_) {
    std::erase_if(accounts, [&](const auto& each) {
      return each.second.use_count() <= 1 && !(each.second && is_distrusted(*each.second));
    });
    pool_->accounts_in_use_ = accounts.size();
  }
  std::shared_ptr<Account>& account = accounts[peer.host()];
  if (!account) account = std::make_shared<Account>();
  return account;
}

bool MemoryBudget::take(Waiter& waiter, Account& account, std::uint64_t bytes, bool holds_some) {
  const auto lock = pool_->lock();
  auto& lines = pool_->lines_;
  std::size_t line = account.held_ > 0 || is_distrusted(account) ? 1 : 0;
  if (holds_some) line = 2;
  bool first = lines.at(line).empty() || &lines.at(line).front() == &waiter;
  for (std::size_t ahead = 0; ahead < line; ++ahead) first = first && lines.at(ahead).empty();
  if (!first || (pool_->used_ > 0 && pool_->used_ + bytes > limit() / 8 * kEighths.at(line))) {
    waiter.home_ = this;
    join(waiter, account, line);
    if (line == 0 && on_starvation_ && !starvation_timer_.running()) {
      starvation_timer_.start(starvation_period_);
    }
    return false;
  }
  if (line == 0 && !lines[0].empty()) pool_->first_line_moved_ = true;
  pool_->used_ += bytes;
  used_here_ += bytes;
  account.held_ += bytes;
  leave_line(waiter);
  return true;
}

void MemoryBudget::join(Waiter& waiter, Account& account, std::size_t line) {
  if (std::exchange(waiter.line_, line) != line) leave_line(waiter);
  if (waiter.transport::ListHook<Account>::is_linked()) return;
  pool_->lines_.at(line).push_back(waiter);
  account.waiters_.push_back(waiter);
  pool_->has_waiters_ = true;
}

void MemoryBudget::leave(Waiter& waiter) {
  const auto lock = pool_->lock();
  leave_line(waiter);
}

void MemoryBudget::leave_line(Waiter& waiter) {
  if (!waiter.transport::ListHook<Account>::is_linked()) return;
  waiter.transport::ListHook<Account>::unlink();
  waiter.transport::ListHook<MemoryBudget>::unlink();
  pool_->has_waiters_ =
      std::ranges::any_of(pool_->lines_, [](const auto& line) { return !line.empty(); });
  wake_first_waiters();
}

void MemoryBudget::give_back(Account& account, std::uint64_t bytes) {
  const auto lock = pool_->lock();
  pool_->used_ -= bytes;
  used_here_ -= bytes;
  account.held_ -= bytes;
  if (account.held_ == 0 && !account.waiters_.empty() && !is_distrusted(account)) {
    join(account.waiters_.front(), account, 0);
  }
  wake_first_waiters();
}

void MemoryBudget::wake_first_waiters() {
  if (!has_waiters()) return;
  for (auto& line : pool_->lines_) {
    if (line.empty()) continue;
    MemoryBudget& home = *line.front().home_;
    if (&home == this) {
      waker_.schedule();
    } else if (!home.wake_is_posted_.exchange(true)) {
      ask(home, [](MemoryBudget& other) {
        other.wake_is_posted_ = false;
        other.waker_.schedule();
      });
    }
  }
}

void MemoryBudget::serve_waiters() {
  for (auto& line : pool_->lines_) {
    auto lock = pool_->lock();
    // Only this thread can destroy a waiter of this loop.
    Waiter* const first = !line.empty() && line.front().home_ == this ? &line.front() : nullptr;
    lock = {};
    if (first != nullptr) first->on_budget();
  }
}

}  // namespace rdmarpc::channel
