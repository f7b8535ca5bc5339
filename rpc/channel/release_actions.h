#pragma once

#include <utility>

#include <rdmarpc/function.h>

namespace rdmarpc::channel {

/// What is to be done when a call ends, in the order given. The first needs no allocation.
class ReleaseActions {
 public:
  void add(UniqueFunction<void()> action) {
    if (all_) {
      action = [first = std::move(all_), second = std::move(action)]() mutable {
        first();
        std::exchange(second, {})();  // What it holds may depend on what the first holds.
      };
    }
    all_ = std::move(action);
  }

  void run() {
    if (all_) std::exchange(all_, {})();
  }

 private:
  UniqueFunction<void()> all_;
};

}  // namespace rdmarpc::channel
