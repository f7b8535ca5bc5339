#pragma once

#include <future>

#include "nfs/server/request_operation.h"

namespace rdmarpc::nfs::server {

/// For a call of several steps, whose worker waits for a file system that answers later.
class WaitingOperation : public RequestOperation {
 public:
  using RequestOperation::RequestOperation;

  Completion later() final {
    std::promise<int> promise;
    answer_ = promise.get_future();
    return [promise = std::move(promise)](int error) mutable { promise.set_value(error); };
  }

  /// Takes what a method has returned, and gives its real outcome.
  int wait_for(int returned) try {
    return answer_.valid() ? answer_.get() : returned;
  } catch (const std::future_error&) {
    return EIO;  // It has dropped the completion.
  }

 protected:
  ~WaitingOperation() = default;

 private:
  std::future<int> answer_;
};

}  // namespace rdmarpc::nfs::server
