#pragma once

#include <sys/resource.h>

#include <atomic>
#include <memory>

namespace rdmarpc::nfs::posix {

/// Bounds the descriptors that clients keep open, which no shortage can take back. For any thread.
class DescriptorQuota {
 public:
  struct GiveBack {
    void operator()(DescriptorQuota* quota) const { --quota->used_; }
  };
  using Ticket = std::unique_ptr<DescriptorQuota, GiveBack>;

  /// They may have the process's limit over `divisor`.
  explicit DescriptorQuota(rlim_t divisor) : divisor_(divisor) {}

  /// Null if none is left.
  Ticket take() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const bool has_room = ++used_ <= limit.rlim_cur / divisor_;
    Ticket ticket(this);
    return has_room ? std::move(ticket) : nullptr;
  }

 private:
  rlim_t divisor_;
  std::atomic<rlim_t> used_ = 0;
};

}  // namespace rdmarpc::nfs::posix
