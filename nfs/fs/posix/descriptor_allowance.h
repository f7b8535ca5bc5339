#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

namespace rdmarpc::nfs::posix {

/// How many descriptors each of several tables may keep. A table closes only its own, because a
/// close can wait for a disk; so those that are in use have equal parts. For any thread.
class DescriptorAllowance {
 public:
  /// All together have `most`, or the process's limit over `divisor` if that is less.
  DescriptorAllowance(rlim_t most, rlim_t divisor) : most_(most), divisor_(divisor) {}

  /// A table has got its first descriptor, or has lost its last.
  void count_table(bool is_in_use) { tables_ += is_in_use ? 1 : -1; }
  [[nodiscard]] std::size_t for_each_table() const {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const auto tables = static_cast<rlim_t>(std::max(tables_.load(), 1));
    return std::max<rlim_t>(std::min(limit.rlim_cur / divisor_, most_) / tables, 1);
  }

 private:
  rlim_t most_;
  rlim_t divisor_;
  std::atomic<int> tables_ = 0;
};

}  // namespace rdmarpc::nfs::posix
