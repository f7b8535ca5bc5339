#include "rpc/channel/admission.h"

namespace rdmarpc::channel {
namespace {

/// One queue's share is the budget divided by this.
constexpr std::uint64_t kShares = 8;

}  // namespace

void AdmissionQueue::add(ServerCallHandle call, std::uint64_t bytes) {
  call->memory.wanted_bytes_ = bytes;
  waiting_.push(std::move(call));
  on_budget();
}

void AdmissionQueue::give_back(std::uint64_t bytes) {
  held_bytes_ -= bytes;
  budget_.give_back(account_, bytes);
  on_budget();
}

void AdmissionQueue::waive_share(bool waived) {
  if (std::exchange(share_is_waived_, waived) != waived) on_budget();
}

void AdmissionQueue::on_budget() {
  // Admitting a call can end it, which comes back here.
  if (!std::exchange(may_admit_, false)) return;
  while (!waiting_.empty()) {
    MemoryClaim& claim = waiting_.front().memory;
    const bool holds_some = held_bytes_ > 0;
    const bool exceeds_share = held_bytes_ + claim.wanted_bytes_ > budget_.limit() / kShares;
    if (holds_some && exceeds_share && !share_is_waived_) {
      budget_.leave(*this);  // It waits for its own calls, and so must not stand in others' way.
      break;
    }
    if (!budget_.take(*this, account_, claim.wanted_bytes_, holds_some)) break;
    claim.bulk_bytes_ = claim.wanted_bytes_;
    claim.given_by_ = this;
    held_bytes_ += claim.bulk_bytes_;
    on_admitted_(waiting_.pop());
  }
  may_admit_ = true;
}

Admission::Admission(std::shared_ptr<MemoryBudget> budget, const transport::SocketAddress& peer,
                     AdmittedHandler on_admitted)
    : budget_(std::move(budget)),
      account_(budget_->account_of(peer)),
      on_admitted_(std::move(on_admitted)),
      in_order_(*budget_, *account_, on_admitted_),
      others_(*budget_, *account_, on_admitted_) {
  ++budget_->inline_memory.connections;
}

void Admission::stop_admitting() {
  in_order_.stop_admitting();
  others_.stop_admitting();
}

void Admission::make_orphan(ServerCall& call) {
  // A handler may keep its arguments for long, but there will be no reply to make room for.
  shrink(call, call.inbound.message.size());
  call.memory.budget_ = budget_;
  call.memory.account_ = account_;
}

void Admission::release_orphan(ServerCall& call) {
  const MemoryClaim claim = std::exchange(call.memory, {});
  claim.budget_->inline_memory.used -= claim.inline_bytes_;
  claim.budget_->give_back(*claim.account_, claim.bulk_bytes_);
}

}  // namespace rdmarpc::channel
