#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "transport/loop/out_of_memory.h"

namespace rdmarpc::transport {

/// Spare items. A loop's thread takes and returns them without a lock; other threads share a
/// locked list. An item that another thread took must go back to the shared list, or the loop's
/// list would grow for ever while that thread made new ones.
///
/// Destructors give items back, so that cannot fail: the shared list has room for all that exist.
template <typename T>
class FreeList {
 public:
  /// Before `count` new items are made. Throws std::bad_alloc.
  void expect(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    if (shared_.capacity() < items_ + count) shared_.reserve(2 * (items_ + count));
    items_ += count;
  }

  std::optional<T> take(bool on_loop) {
    if (on_loop && !local_.empty()) return pop(local_);
    const std::scoped_lock lock(mutex_);
    if (shared_.empty()) return std::nullopt;
    return pop(shared_);
  }

  /// For the loop's thread: whether give_back() may use its list.
  bool has_local_room() {
    return local_.size() < local_.capacity() ||
           had_memory([&] { local_.reserve(2 * local_.size() + 1); });
  }
  void give_back(T item, bool to_local) {
    if (to_local) return local_.push_back(std::move(item));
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
  std::size_t items_ = 0;
};

}  // namespace rdmarpc::transport
