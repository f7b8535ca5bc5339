#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "transport/memory/memory_map.h"
#include "transport/memory/pages.h"
#include "transport/memory/size_classes.h"

namespace rdmarpc::transport {

/// The slabs of one or several pools, and the spare blocks that no pool keeps for itself. With one
/// store, loops that take turns at being busy need no more memory than one. For any thread.
class SlabStore {
 public:
  static constexpr std::size_t kUsualSpareBytes = 128 * kMiB;

  explicit SlabStore(std::shared_ptr<MemoryMap> map);
  SlabStore(const SlabStore&) = delete;
  SlabStore& operator=(const SlabStore&) = delete;
  ~SlabStore();

  /// A whole number of blocks, which are then the caller's. Throws std::bad_alloc.
  MutableBytes add_slab(std::size_t size_class);
  /// Null if there is none.
  std::byte* take_spare(std::size_t size_class);
  /// It cannot fail, since destructors use it.
  void put_spare(std::byte* block, std::size_t size_class);

  /// Counts a large block as spare, wherever it will be kept. Beyond the limit, this gives it back
  /// to the system instead, and returns false.
  bool count_or_free_large(std::byte* block, std::size_t size_class);
  void uncount_large(std::size_t size_class) {
    spare_large_bytes_ -= size_classes::capacity_of(size_class);
  }
  void limit_large_spares(std::size_t bytes) { most_spare_bytes_ = bytes; }

  /// For the slabs that it makes from now on.
  void use_huge_pages();
  [[nodiscard]] std::size_t mapped_bytes() const { return mapped_bytes_; }

 private:
  class Slab;
  /// It is not threaded through the blocks, which an iWARP peer may be able to write.
  struct Spares {
    std::vector<std::byte*> blocks;  ///< It has room for all that exist.
    std::size_t existing = 0;
  };

  Pages map_pages(std::size_t size);

  std::shared_ptr<MemoryMap> map_;
  std::atomic<std::size_t> spare_large_bytes_ = 0;
  std::atomic<std::size_t> most_spare_bytes_ = kUsualSpareBytes;
  std::atomic<std::size_t> mapped_bytes_ = 0;
  std::mutex mutex_;
  std::array<Spares, size_classes::kCount> spares_;
  std::optional<HugePages> huge_pages_;
  std::map<std::byte*, std::unique_ptr<Slab>> slabs_;
};

}  // namespace rdmarpc::transport
