#pragma once

#include <rdmarpc/nfs_file_system.h>

namespace rdmarpc::nfs::v4 {

/// One owner's locks on one file, split and joined as POSIX does it. A plain value.
class Ranges {
 public:
  /// With LockType::kNone, it unlocks.
  [[nodiscard]] Ranges with(const RangeLock& lock) const;
  /// The first of these that another owner's `wanted` would meet.
  [[nodiscard]] std::optional<RangeLock> conflict_with(const RangeLock& wanted) const;
  /// In ascending order.
  [[nodiscard]] const std::vector<RangeLock>& all() const { return all_; }

 private:
  void append(const RangeLock& lock);

  std::vector<RangeLock> all_;
};

}  // namespace rdmarpc::nfs::v4
