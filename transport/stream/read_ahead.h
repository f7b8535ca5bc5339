#pragma once

#include <algorithm>

#include "proto/bytes.h"

namespace rdmarpc::transport {

/// How far to read past the payload whose place is known. Far gets many small messages in one
/// system call; but any large payload that it catches must be copied, so it follows the traffic.
class ReadAhead {
 public:
  static constexpr std::size_t kMax = 64 * kKiB;

  [[nodiscard]] std::size_t size() const { return size_; }
  /// The last read used all of it.
  void filled() { size_ = std::min(kMax, 4 * size_); }
  void saw_payload(std::size_t bytes) {
    if (bytes >= kLargePayload) size_ = kMin;
  }

 private:
  static constexpr std::size_t kMin = 256;
  /// From here, a system call of its own costs less than the copy.
  static constexpr std::size_t kLargePayload = 16 * kKiB;

  std::size_t size_ = 4 * kKiB;
};

}  // namespace rdmarpc::transport
