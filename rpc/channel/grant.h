#pragma once

#include "rpc/channel/admission.h"
#include "rpc/channel/settings.h"

namespace rdmarpc::channel {

/// A server's limits on its grants. They can change while it runs.
struct GrantLimits {
  std::uint32_t usual = transport::kMaxCredits;  ///< For connections whose URL gives no credits.
  std::uint32_t most = transport::kMaxCredits;   ///< For all.
};

/// Says how many calls one connection may have in flight. It grants fewer while memory is short,
/// so that further calls wait in the client.
class Grant {
 public:
  Grant(const Settings& settings, const GrantLimits& limits, const MemoryBudget& budget,
        const Roster& calls)
      : limits_(limits),
        budget_(budget),
        calls_(calls),
        credits_(settings.credits),
        has_own_credits_(settings.has_own_credits),
        largest_inline_call_(Admission::kRecordBytes + settings.queue_pair.receive_bytes) {}

  /// A grant is never more than the Receives posted. Where a device allows fewer than were asked
  /// for, the spare ones come out of the credits, unless those are very few.
  void set_receives(std::uint32_t receives) {
    credits_ = std::min(credits_, receives - std::min(kSpareReceives, receives / 16));
  }

  /// At least 1.
  [[nodiscard]] std::uint32_t now() const {
    std::uint64_t credits = std::min(credits_, limits_.most);
    if (!has_own_credits_) credits = std::min<std::uint64_t>(credits, limits_.usual);
    if (budget_.has_waiters()) credits = while_calls_wait(credits);

    const InlineMemory& queued = budget_.inline_memory;
    if (const std::uint64_t half = queued.limit / 2; queued.used > half) {
      credits = std::min(credits, half / queued.connections / largest_inline_call_);
    }
    return std::max(to_u32(credits), 1U);
  }

 private:
  static constexpr std::uint32_t kDivisorWhileCallsWait = 8;

  /// One credit stays beyond the calls that handlers have. Those may be stuck on a disk, and then
  /// no reply would come to raise the grant again.
  [[nodiscard, gnu::noinline]] std::uint64_t while_calls_wait(std::uint64_t credits) const {
    const auto lent = static_cast<std::uint64_t>(std::ranges::count_if(
        calls_, [](const ServerCall& call) { return call.progress.is_lent(); }));
    return std::clamp(lent + 1, credits / kDivisorWhileCallsWait, credits);
  }

  const GrantLimits& limits_;
  const MemoryBudget& budget_;
  const Roster& calls_;
  std::uint32_t credits_;
  bool has_own_credits_;
  std::uint64_t largest_inline_call_;
};

}  // namespace rdmarpc::channel
