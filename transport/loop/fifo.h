#pragma once

#include <algorithm>
#include <utility>

#include <boost/circular_buffer.hpp>

namespace rdmarpc::transport {

/// A queue that, unlike std::deque, stops allocating once it has reached its working size.
/// Pushing may move its elements.
template <typename T>
class Fifo {
 public:
  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  T& front() { return items_.front(); }
  [[nodiscard]] const T& front() const { return items_.front(); }
  T& operator[](std::size_t index) { return items_[index]; }

  void push(T item) {
    if (items_.full()) items_.set_capacity(std::max<std::size_t>(8, 2 * items_.size()));
    items_.push_back(std::move(item));
  }
  T pop() {
    T item = std::move(items_.front());
    items_.pop_front();
    return item;
  }
  void clear() { items_.clear(); }

 private:
  boost::circular_buffer<T> items_;
};

}  // namespace rdmarpc::transport
