#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace rdmarpc::detail {

/// Bounds the workers of one or more loops. Each loop's first is set aside for it, so that no loop
/// can be left without one. A loop may have more than an equal share only while no other is short
/// of its own. For any thread.
class WorkerQuota {
 public:
  explicit WorkerQuota(std::uint32_t loops = 1) : loops_(loops), most_(loops), used_(loops) {}

  void set_most(std::uint32_t count) { most_ = count; }
  /// How many of a loop's workers never end, and so keep what handlers have put in thread-local
  /// variables. Where loops share the quota, idle workers must not use it up.
  [[nodiscard]] std::size_t lasting() const { return loops_ > 1 ? 1 : 8; }
  [[nodiscard]] std::size_t share() const { return std::max(most_ / loops_, 1U); }

  /// A loop has less than its share and needs more, or no longer does.
  void count_short_loop(bool is_short) { short_loops_ += is_short ? 1 : -1; }
  /// Whether so many workers are more than one loop may have now.
  [[nodiscard]] bool is_too_many(std::size_t workers) const {
    return short_loops_ > 0 && workers > share();
  }

  /// These two are for workers beyond a loop's first.
  bool take() {
    std::uint32_t used = used_;
    while (used < most_) {
      if (used_.compare_exchange_weak(used, used + 1)) return true;
    }
    return false;
  }
  void give_back() { --used_; }

 private:
  std::uint32_t loops_;
  std::atomic<std::uint32_t> most_;
  std::atomic<std::uint32_t> used_;
  std::atomic<int> short_loops_ = 0;
};

}  // namespace rdmarpc::detail
