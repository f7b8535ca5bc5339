#include "rpc/channel/memory_budget.h"

namespace rdmarpc::channel {
namespace {

/// How far each line may fill the budget.
constexpr std::array<std::uint64_t, 3> kEighths{8, 7, 4};

}  // namespace

MemoryBudget::MemoryBudget(transport::Loop& loop)
    : loop_(loop),
      waker_(loop,
             [this] {
               for (auto& line : lines_) {
                 if (!line.empty()) line.front().on_budget();
               }
             }),
      starvation_timer_(loop, [this] { check_starvation(); }) {}

void MemoryBudget::on_starvation(transport::Duration period, transport::Job action) {
  starvation_period_ = period;
  on_starvation_ = std::move(action);
}

void MemoryBudget::check_starvation() {
  if (lines_[0].empty()) return;
  starvation_timer_.start(starvation_period_);
  if (!std::exchange(first_line_moved_, false)) on_starvation_();
}

void MemoryBudget::distrust(Account& account, transport::Duration time) {
  account.distrusted_until_ = loop_.after(time);
}

void MemoryBudget::set_limit(std::uint64_t limit) {
  limit_ = limit;
  wake();
}

std::shared_ptr<MemoryBudget::Account> MemoryBudget::account_of(
    const transport::SocketAddress& peer) {
  if (accounts_.size() > 2 * accounts_in_use_) {
    std::erase_if(accounts_, [&](const auto& each) {
      return each.second.use_count() <= 1 && !(each.second && is_distrusted(*each.second));
    });
    accounts_in_use_ = accounts_.size();
  }
  std::shared_ptr<Account>& account = accounts_[peer.host()];
  if (!account) account = std::make_shared<Account>();
  return account;
}

bool MemoryBudget::take(Waiter& waiter, Account& account, std::uint64_t bytes, bool holds_some) {
  std::size_t line = account.held_ > 0 || is_distrusted(account) ? 1 : 0;
  if (holds_some) line = 2;
  bool first = lines_.at(line).empty() || &lines_.at(line).front() == &waiter;
  for (std::size_t ahead = 0; ahead < line; ++ahead) first = first && lines_.at(ahead).empty();
  if (!first || (used_ > 0 && used_ + bytes > limit_ / 8 * kEighths.at(line))) {
    join(waiter, account, line);
    return false;
  }
  first_line_moved_ = first_line_moved_ || (line == 0 && !lines_[0].empty());
  used_ += bytes;
  account.held_ += bytes;
  leave(waiter);
  return true;
}

void MemoryBudget::join(Waiter& waiter, Account& account, std::size_t line) {
  if (std::exchange(waiter.line_, line) != line) leave(waiter);
  if (waiter.transport::ListHook<Account>::is_linked()) return;
  lines_.at(line).push_back(waiter);
  account.waiters_.push_back(waiter);
  if (line == 0 && on_starvation_ && !starvation_timer_.running()) {
    starvation_timer_.start(starvation_period_);
  }
}

void MemoryBudget::leave(Waiter& waiter) {
  if (!waiter.transport::ListHook<Account>::is_linked()) return;
  waiter.transport::ListHook<Account>::unlink();
  waiter.transport::ListHook<MemoryBudget>::unlink();
  wake();
}

void MemoryBudget::give_back(Account& account, std::uint64_t bytes) {
  used_ -= bytes;
  account.held_ -= bytes;
  if (account.held_ == 0 && !account.waiters_.empty() && !is_distrusted(account)) {
    join(account.waiters_.front(), account, 0);
  }
  wake();
}

void MemoryBudget::wake() {
  if (has_waiters()) waker_.schedule();
}

}  // namespace rdmarpc::channel
