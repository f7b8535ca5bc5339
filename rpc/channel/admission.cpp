#include "rpc/channel/admission.h"

namespace rdmarpc::channel {
namespace {

constexpr std::uint64_t kShares = 8;

}  // namespace

void AdmissionQueue::add(ServerCall& call, std::uint64_t bytes) {
  call.budget_bytes = bytes;
  call.admitted_by = nullptr;
  waiting_.push_back(call);
  on_budget();
}

void AdmissionQueue::shrink(ServerCall& call, std::uint64_t bytes) {
  const std::uint64_t excess = call.budget_bytes - std::min(call.budget_bytes, bytes);
  call.budget_bytes -= excess;
  held_bytes_ -= excess;
  budget_->give_back(account_, excess);
  on_budget();
}

void AdmissionQueue::on_budget() {
  // Admitting a call can end it, which comes back here.
  if (std::exchange(admitting_, true)) return;
  while (!waiting_.empty()) {
    ServerCall& call = waiting_.front();
    const bool over_share =
        held_bytes_ > 0 && held_bytes_ + call.budget_bytes > budget_->limit() / kShares;
    if (over_share) budget_->leave(*this);
    if (over_share || !budget_->take(*this, account_, call.budget_bytes, held_bytes_ > 0)) break;
    waiting_.pop_front();
    call.admitted_by = this;
    held_bytes_ += call.budget_bytes;
    on_admitted_(call);
  }
  admitting_ = false;
}

}  // namespace rdmarpc::channel
