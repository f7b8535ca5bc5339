// Lets one connection's calls into the server's memory budget. For the loop's thread.
#pragma once

#include "rpc/channel/server_call.h"

namespace rdmarpc::channel {

using AdmittedHandler = UniqueFunction<void(ServerCallHandle)>;

/// Owns calls that wait for bulk memory, and admits them in order. Its admitted calls hold at most
/// a share of the budget, unless there is only one, so that a peer that stalls leaves room for
/// others.
class AdmissionQueue final : MemoryBudget::Waiter {
 public:
  AdmissionQueue(MemoryBudget& budget, MemoryBudget::Account& account, AdmittedHandler& on_admitted)
      : budget_(budget), account_(account), on_admitted_(on_admitted) {}
  AdmissionQueue(const AdmissionQueue&) = delete;
  AdmissionQueue& operator=(const AdmissionQueue&) = delete;
  ~AdmissionQueue() { budget_.leave(*this); }

  void add(ServerCallHandle call, std::uint64_t bytes);
  void give_back(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t held_bytes() const { return held_bytes_; }
  /// While it is waived, only the budget's own lines hold the queue back.
  void waive_share(bool waived);
  /// For a connection that is closing.
  void stop_admitting() { may_admit_ = false; }

 private:
  void on_budget() override;

  MemoryBudget& budget_;
  MemoryBudget::Account& account_;
  AdmittedHandler& on_admitted_;
  CallQueue waiting_;
  std::uint64_t held_bytes_ = 0;
  bool may_admit_ = true;
  bool share_is_waived_ = false;
};

class Admission {
 public:
  /// What a call takes beside its message: its record, and a small reply.
  static constexpr std::size_t kRecordBytes = 1536;

  /// There are two queues, so that a peer's slow data holds up no call that needs none of it.
  enum class Queue : std::uint8_t {
    /// For calls whose data is still to come, and those that must start in order. An earlier one
    /// gets its memory first, so a call that waits for it never holds the memory that it needs.
    kInOrder,
    kOthers,
  };

  Admission(std::shared_ptr<MemoryBudget> budget, const transport::SocketAddress& peer,
            AdmittedHandler on_admitted);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() { --budget_->inline_memory.connections; }

  /// For memory that is in use already, and so cannot wait.
  void count_inline(ServerCall& call, std::size_t bytes) {
    call.memory.inline_bytes_ += bytes;
    inline_bytes_ += bytes;
    budget_->inline_memory.used += bytes;
  }
  /// The server has too much inline memory in use, and this connection more than its share.
  [[nodiscard]] bool is_over_inline_share() const {
    const InlineMemory& all = budget_->inline_memory;
    return all.used > all.limit && inline_bytes_ > all.limit / all.connections;
  }

  /// The handler gets the call back when it has `bytes` of bulk memory, which may be at once.
  void add(ServerCallHandle call, std::uint64_t bytes, Queue queue) {
    (queue == Queue::kInOrder ? in_order_ : others_).add(std::move(call), bytes);
  }
  /// Gives back what the call holds of bulk memory beyond `bytes`.
  static void shrink(ServerCall& call, std::uint64_t bytes) {
    MemoryClaim& claim = call.memory;
    if (claim.bulk_bytes_ <= bytes) return;
    claim.given_by_->give_back(std::exchange(claim.bulk_bytes_, bytes) - bytes);
  }
  void release(ServerCall& call) {
    const std::uint64_t bytes = std::exchange(call.memory.inline_bytes_, 0);
    inline_bytes_ -= bytes;
    budget_->inline_memory.used -= bytes;
    shrink(call, 0);
  }

  /// For the queue of the calls whose data is still to come.
  void waive_share(bool waived) { in_order_.waive_share(waived); }
  void stop_admitting();
  /// For a lent call whose connection is closing. It keeps what its arguments take, until
  /// release_orphan().
  void make_orphan(ServerCall& call);
  static void release_orphan(ServerCall& call);

  [[nodiscard]] std::uint64_t inline_bytes() const { return inline_bytes_; }
  [[nodiscard]] std::uint64_t bulk_bytes() const {
    return in_order_.held_bytes() + others_.held_bytes();
  }
  [[nodiscard]] bool others_wait() const { return budget_->has_waiters(); }
  /// For a peer that has stalled while it held memory.
  void distrust_peer(transport::Duration time) { budget_->distrust(*account_, time); }

 private:
  std::shared_ptr<MemoryBudget> budget_;
  std::shared_ptr<MemoryBudget::Account> account_;
  AdmittedHandler on_admitted_;
  AdmissionQueue in_order_;
  AdmissionQueue others_;
  std::uint64_t inline_bytes_ = 0;
};

}  // namespace rdmarpc::channel
