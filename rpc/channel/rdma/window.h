#pragma once

#include <algorithm>
#include <cstdint>

#include "proto/ensure.h"

namespace rdmarpc::channel {

/// Counts a bounded resource: credits, send-queue slots or outstanding Reads.
class Window {
 public:
  explicit Window(std::uint32_t limit = 0) : limit_(limit) {}

  /// A new limit may be below what is in use, as when a grant shrinks (RFC 8166, 3.3.1).
  void set_limit(std::uint32_t limit) { limit_ = limit; }
  [[nodiscard]] std::uint32_t limit() const { return limit_; }
  [[nodiscard]] std::uint32_t available() const { return limit_ - std::min(used_, limit_); }
  void take(std::uint32_t count) {
    ensure(count <= available());
    used_ += count;
  }
  void give_back(std::uint32_t count) {
    ensure(count <= used_);
    used_ -= count;
  }

 private:
  std::uint32_t limit_;
  std::uint32_t used_ = 0;
};

}  // namespace rdmarpc::channel
