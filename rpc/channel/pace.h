#pragma once

#include <algorithm>
#include <atomic>

namespace rdmarpc::channel {

/// Whether one procedure's handler has lately been slow. For any thread.
class Pace {
 public:
  [[nodiscard]] bool is_slow() const { return score_.load(std::memory_order_relaxed) >= kSlow; }
  /// It counts as slow while more than about one call in five is. A lost update does no harm.
  void note(bool was_slow) {
    const int before = score_.load(std::memory_order_relaxed);
    const int after = std::clamp(before + (was_slow ? 4 : -1), 0, 2 * kSlow);
    if (after != before) score_.store(after, std::memory_order_relaxed);
  }

 private:
  static constexpr int kSlow = 12;
  std::atomic<int> score_ = kSlow;  ///< Until it is known, it may well block.
};

}  // namespace rdmarpc::channel
