#pragma once

#include "rpc/channel/server_call.h"

namespace rdmarpc::channel {

/// A queue of one connection's calls that need buffer memory. It holds at most a share of the
/// server's budget, or one call, so that a peer that stalls leaves room for others.
class AdmissionQueue final : MemoryBudget::Waiter {
 public:
  AdmissionQueue(std::shared_ptr<MemoryBudget> budget, MemoryBudget::Account& account,
                 UniqueFunction<void(ServerCall&)> on_admitted)
      : budget_(std::move(budget)), account_(account), on_admitted_(std::move(on_admitted)) {}
  AdmissionQueue(const AdmissionQueue&) = delete;
  AdmissionQueue& operator=(const AdmissionQueue&) = delete;
  ~AdmissionQueue() { budget_->leave(*this); }

  void add(ServerCall& call, std::uint64_t bytes);
  /// Gives back what an admitted call holds beyond `bytes`.
  void shrink(ServerCall& call, std::uint64_t bytes);
  [[nodiscard]] std::uint64_t held_bytes() const { return held_bytes_; }
  /// For a connection that is closing: nothing more is admitted.
  void clear() { waiting_.clear(); }

 private:
  void on_budget() override;

  std::shared_ptr<MemoryBudget> budget_;
  MemoryBudget::Account& account_;
  UniqueFunction<void(ServerCall&)> on_admitted_;
  transport::List<ServerCall, WaitingTag> waiting_;
  std::uint64_t held_bytes_ = 0;
  bool admitting_ = false;
};

}  // namespace rdmarpc::channel
