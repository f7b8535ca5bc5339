// What the blocking Mount and its Writers share.
#pragma once

#include <future>

#include <rdmarpc/nfs_async.h>

namespace rdmarpc::nfs::detail {

class Connection {
 public:
  explicit Connection(AsyncMount connected) : mount(std::move(connected)) {}
  AsyncMount mount;
};

/// An operation in progress. Its destructor waits, so that the operation's memory can go after it.
template <typename T = std::monostate>
class Started {
 public:
  explicit Started(Pending<T> operation) {
    std::promise<Result<T>> promise;
    future_ = promise.get_future();
    std::move(operation).then([promise = std::move(promise)](Result<T> outcome) mutable {
      promise.set_value(std::move(outcome));
    });
  }
  Started(Started&&) noexcept = default;
  Started& operator=(Started&&) = delete;
  ~Started() {
    if (future_.valid()) future_.wait();
  }
  /// Throws Exception.
  T get() { return future_.get().value(); }

 private:
  std::future<Result<T>> future_;
};

}  // namespace rdmarpc::nfs::detail
