#include "nfs/server/v4/state/ranges.h"

namespace rdmarpc::nfs::v4 {

Ranges Ranges::with(const RangeLock& lock) const {
  Ranges next;
  for (const RangeLock& old : all_) {
    if (old.first < lock.first)
      next.append({old.first, std::min(old.last, lock.first - 1), old.type});
  }
  if (lock.type != LockType::kNone) next.append(lock);
  for (const RangeLock& old : all_) {
    if (old.last > lock.last) next.append({std::max(old.first, lock.last + 1), old.last, old.type});
  }
  return next;
}

void Ranges::append(const RangeLock& lock) {
  if (!all_.empty() && all_.back().type == lock.type && all_.back().last + 1 == lock.first) {
    all_.back().last = lock.last;
  } else {
    all_.push_back(lock);
  }
}

std::optional<RangeLock> Ranges::conflict_with(const RangeLock& wanted) const {
  for (auto each = std::ranges::lower_bound(all_, wanted.first, {}, &RangeLock::last);
       each != all_.end() && each->first <= wanted.last; ++each) {
    if (each->type == LockType::kWrite || wanted.type == LockType::kWrite) return *each;
  }
  return std::nullopt;
}

}  // namespace rdmarpc::nfs::v4
