#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "transport/loop/intrusive.h"

namespace rdmarpc::channel {

struct XidEntry : transport::ListHook<XidEntry> {
  std::uint32_t xid = 0;
};

/// The calls that await a reply. T derives from XidEntry. XIDs count up, so their low bits are
/// hash enough, and a bucket seldom has more than one.
template <typename T>
class XidTable {
 public:
  explicit XidTable(std::uint32_t credits)
      : buckets_(std::bit_ceil(credits)), mask_(buckets_.size() - 1) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  void insert(T& entry) {
    buckets_[entry.xid & mask_].push_back(entry);
    ++size_;
  }
  void erase(T& entry) {
    static_cast<XidEntry&>(entry).unlink();
    --size_;
  }
  [[nodiscard]] T* find(std::uint32_t xid) const {
    for (const XidEntry& entry : buckets_[xid & mask_]) {
      if (entry.xid == xid) return static_cast<T*>(const_cast<XidEntry*>(&entry));
    }
    return nullptr;
  }
  [[nodiscard]] bool contains(std::uint32_t xid) const { return find(xid) != nullptr; }

 private:
  std::vector<transport::List<XidEntry, XidEntry>> buckets_;
  std::size_t mask_;
  std::size_t size_ = 0;
};

}  // namespace rdmarpc::channel
