#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include <boost/intrusive/unordered_set.hpp>

namespace rdmarpc::channel {

struct XidEntry : boost::intrusive::unordered_set_base_hook<> {
  std::uint32_t xid = 0;
};

/// The calls that await a reply. T derives from XidEntry.
template <typename T>
class XidTable {
 public:
  explicit XidTable(std::uint32_t credits)
      : buckets_(std::bit_ceil(credits)), set_({buckets_.data(), buckets_.size()}) {}

  [[nodiscard]] std::size_t size() const { return set_.size(); }
  [[nodiscard]] bool contains(std::uint32_t xid) const { return set_.find(xid) != set_.end(); }
  void insert(T& entry) { set_.insert(entry); }
  void erase(T& entry) { set_.erase(set_.iterator_to(entry)); }
  T* find(std::uint32_t xid) {
    const auto found = set_.find(xid);
    return found == set_.end() ? nullptr : static_cast<T*>(&*found);
  }

 private:
  struct XidOf {
    using type = std::uint32_t;
    type operator()(const XidEntry& entry) const { return entry.xid; }
  };
  using Set =
      boost::intrusive::unordered_multiset<XidEntry, boost::intrusive::key_of_value<XidOf>,
                                           boost::intrusive::power_2_buckets<true>,
                                           boost::intrusive::hash<std::hash<std::uint32_t>>>;

  std::vector<typename Set::bucket_type> buckets_;
  Set set_;
};

}  // namespace rdmarpc::channel
