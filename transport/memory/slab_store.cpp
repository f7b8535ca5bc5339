#include "transport/memory/slab_store.h"

#include <sanitizer/asan_interface.h>

#include <new>

namespace rdmarpc::transport {

class SlabStore::Slab {
 public:
  Slab(Pages pages, std::shared_ptr<MemoryMap> map)
      : pages_(std::move(pages)), entry_(std::move(map), pages_.bytes()) {
    ASAN_POISON_MEMORY_REGION(start(), pages_.bytes().size());
  }
  [[nodiscard]] std::byte* start() const { return pages_.bytes().data(); }

 private:
  Pages pages_;
  MemoryMap::Entry entry_;
};

SlabStore::SlabStore(std::shared_ptr<MemoryMap> map) : map_(std::move(map)) {}
SlabStore::~SlabStore() = default;

void SlabStore::use_huge_pages() {
  const std::scoped_lock lock(mutex_);
  if (!huge_pages_) huge_pages_.emplace();
}

Pages SlabStore::map_pages(std::size_t size) try {
  std::unique_lock lock(mutex_);
  if (huge_pages_) return huge_pages_->take(size);
  lock.unlock();
  return Pages(size);
} catch (const std::bad_alloc&) {
  // If all that is in use now stayed as spares, nothing else could ever be allocated again.
  constexpr std::size_t kLeastSpareBytes = 32 * kMiB;
  const std::size_t half = std::max(mapped_bytes_ / 2, kLeastSpareBytes);
  most_spare_bytes_ = std::min<std::size_t>(most_spare_bytes_, half);
  throw;
}

MutableBytes SlabStore::add_slab(std::size_t size_class) {
  const std::size_t capacity = size_classes::capacity_of(size_class);
  const std::size_t blocks = std::max<std::size_t>(1, size_classes::kSlabBytes / capacity);
  auto slab = std::make_unique<Slab>(map_pages(blocks * capacity), map_);
  const MutableBytes memory(slab->start(), blocks * capacity);

  const std::scoped_lock lock(mutex_);
  Spares& spares = spares_[size_class];
  const std::size_t existing = spares.existing + blocks;
  if (spares.blocks.capacity() < existing) spares.blocks.reserve(2 * existing);
  slabs_.emplace(memory.data(), std::move(slab));
  spares.existing = existing;
  mapped_bytes_ += memory.size();
  return memory;
}

std::byte* SlabStore::take_spare(std::size_t size_class) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::byte*>& blocks = spares_[size_class].blocks;
  if (blocks.empty()) return nullptr;
  std::byte* const block = blocks.back();
  blocks.pop_back();
  return block;
}

void SlabStore::put_spare(std::byte* block, std::size_t size_class) {
  const std::scoped_lock lock(mutex_);
  spares_[size_class].blocks.push_back(block);
}

bool SlabStore::count_or_free_large(std::byte* block, std::size_t size_class) {
  const std::size_t capacity = size_classes::capacity_of(size_class);
  if (spare_large_bytes_ + capacity <= most_spare_bytes_) {
    spare_large_bytes_ += capacity;
    return true;
  }
  decltype(slabs_)::node_type slab;  // It is unmapped after the lock, for which others wait.
  const std::scoped_lock lock(mutex_);
  slab = slabs_.extract(block);
  --spares_[size_class].existing;
  mapped_bytes_ -= capacity;
  return false;
}

}  // namespace rdmarpc::transport
