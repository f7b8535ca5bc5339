#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <rdmarpc/xdr.h>

#include "transport/loop/loop.h"

namespace rdmarpc::transport {

/// The memory that is long-lived enough for a provider to register once and keep registered.
/// Work requests carry plain addresses, and providers look them up here. For any thread.
class MemoryMap {
 public:
  struct Range {
    std::uint64_t id = 0;
    Bytes memory;
  };

  /// Keeps a range in the map. Destroy it before freeing the memory.
  class Entry {
   public:
    Entry(std::shared_ptr<MemoryMap> map, Bytes memory);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    std::shared_ptr<MemoryMap> map_;
    std::uint64_t id_ = 0;
  };

  /// Runs a job on a loop soon after a range has left the map. For that loop's thread.
  class Watcher {
   public:
    Watcher(Loop& loop, std::shared_ptr<MemoryMap> map, Job on_removal);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();
    Result<> start();

   private:
    std::shared_ptr<MemoryMap> map_;
    Descriptor signal_;  ///< Unlike a posted job, it needs no memory.
    Watch watch_;
  };

  /// A range that holds all of `memory`.
  [[nodiscard]] std::optional<Range> find(Bytes memory) const;
  [[nodiscard]] bool contains(std::uint64_t id) const;
  /// Changes when a range leaves, after which its address may mean other pages.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }

 private:
  Process process_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Bytes> ranges_;
  std::vector<int> signals_;  ///< Of the watchers.
  std::uint64_t next_id_ = 0;
  std::atomic<std::uint64_t> generation_ = 0;
};

inline std::uintptr_t address_of(Bytes memory) {
  return reinterpret_cast<std::uintptr_t>(memory.data());
}

inline bool overlap(Bytes one, Bytes other) {
  return std::max(address_of(one), address_of(other)) <
         std::min(address_of(one) + one.size(), address_of(other) + other.size());
}

inline bool encloses(Bytes outer, Bytes inner) {
  return address_of(inner) >= address_of(outer) &&
         address_of(inner) + inner.size() <= address_of(outer) + outer.size();
}

}  // namespace rdmarpc::transport
