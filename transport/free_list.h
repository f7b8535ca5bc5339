#pragma once

#include <mutex>
#include <optional>
#include <vector>

namespace rdmarpc::transport {

/// Spare items. A loop's thread takes and returns them without a lock; other threads share a
/// locked list. An item that another thread took must go back to the shared list, or the loop's
/// list would grow for ever while that thread made new ones.
template <typename T>
class FreeList {
 public:
  std::optional<T> take(bool on_loop) {
    if (on_loop && !local_.empty()) return pop(local_);
    const std::scoped_lock lock(mutex_);
    if (shared_.empty()) return std::nullopt;
    return pop(shared_);
  }

  void give_back(T item, bool stayed_on_loop) {
    if (stayed_on_loop) return local_.push_back(std::move(item));
    const std::scoped_lock lock(mutex_);
    shared_.push_back(std::move(item));
  }

  /// For the loop's thread.
  [[nodiscard]] const std::vector<T>& local() const { return local_; }

 private:
  static T pop(std::vector<T>& list) {
    T item = std::move(list.back());
    list.pop_back();
    return item;
  }

  std::vector<T> local_;
  std::mutex mutex_;
  std::vector<T> shared_;
};

}  // namespace rdmarpc::transport
