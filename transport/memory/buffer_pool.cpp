#include "transport/memory/buffer_pool.h"

#include <bit>
#include <new>

namespace rdmarpc::transport {
namespace {

constexpr std::size_t kSmallestBytes = BufferPool::kSmallestBytes;
constexpr std::size_t kSlabBytes = 128 * kKiB;
/// From this size, a class has room for headers and alignment beside a power-of-two payload.
constexpr std::size_t kRoomyBytes = 32 * kKiB;
constexpr std::size_t kRoomBytes = 2 * BufferPool::kPageBytes;

constexpr std::size_t capacity_of(std::size_t size_class) {
  const std::size_t power = kSmallestBytes << size_class;
  return power >= kRoomyBytes ? power + kRoomBytes : power;
}

constexpr std::size_t class_of(std::size_t size) {
  if (size > kRoomyBytes) size = std::max(size - kRoomBytes, kRoomyBytes);
  return std::bit_width((std::max(size, kSmallestBytes) - 1) / kSmallestBytes);
}

/// A large buffer is a slab by itself.
constexpr bool is_large(std::size_t size_class) { return capacity_of(size_class) > kSlabBytes; }

}  // namespace

class BufferPool::Slab {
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

void Buffer::release() noexcept {
  ASAN_POISON_MEMORY_REGION(block_, capacity_of(size_class_));
  pool_->give_back(block_, size_class_, taken_on_loop_);
}

BufferPool::BufferPool(std::shared_ptr<Loop> loop, std::shared_ptr<MemoryMap> map)
    : loop_(std::move(loop)), map_(std::move(map)) {}

BufferPool::~BufferPool() = default;

Buffer BufferPool::take(std::size_t size) {
  static_assert(class_of(kMaxBytes + kRoomBytes) == kClasses - 1);
  if (size > kMaxBytes + kRoomBytes) throw std::bad_alloc();
  const std::size_t size_class = class_of(size);
  const bool on_loop = loop_->is_current();
  const std::optional<std::byte*> spare = free_[size_class].take(on_loop);
  if (spare && is_large(size_class)) spare_large_bytes_ -= capacity_of(size_class);

  Buffer buffer;
  buffer.block_ = spare ? *spare : carve(size_class, on_loop);
  buffer.bytes_ = {buffer.block_, size};
  buffer.size_class_ = static_cast<std::uint8_t>(size_class);
  buffer.taken_on_loop_ = on_loop;
  buffer.pool_ = shared_from_this();
  ASAN_UNPOISON_MEMORY_REGION(buffer.bytes_.data(), size);
  return buffer;
}

Buffer BufferPool::try_take(std::size_t size) try {
  return take(size);
} catch (const std::bad_alloc&) {
  return {};
}

void BufferPool::use_huge_pages() {
  const std::scoped_lock lock(slabs_mutex_);
  if (!huge_pages_) huge_pages_.emplace();
}

Pages BufferPool::map_pages(std::size_t size) {
  const std::scoped_lock lock(slabs_mutex_);
  return huge_pages_ ? huge_pages_->take(size) : Pages(size);
}

std::byte* BufferPool::carve(std::size_t size_class, bool on_loop) {
  const std::size_t capacity = capacity_of(size_class);
  const std::size_t blocks = std::max<std::size_t>(1, kSlabBytes / capacity);
  auto slab = std::make_unique<Slab>(map_pages(blocks * capacity), map_);
  std::byte* const start = slab->start();
  FreeList<std::byte*>& spares = free_[size_class];
  spares.expect(blocks);
  {
    const std::scoped_lock lock(slabs_mutex_);
    slabs_.emplace(start, std::move(slab));
  }
  mapped_bytes_ += blocks * capacity;
  for (std::size_t i = blocks - 1; i > 0; --i) {
    spares.give_back(start + i * capacity, on_loop && spares.has_local_room());
  }
  return start;
}

void BufferPool::give_back(std::byte* block, std::size_t size_class, bool taken_on_loop) {
  FreeList<std::byte*>& spares = free_[size_class];
  if (is_large(size_class)) {
    const std::size_t capacity = capacity_of(size_class);
    if (spare_large_bytes_ + capacity > most_spare_bytes_) {
      const std::scoped_lock lock(slabs_mutex_);
      slabs_.erase(block);
      spares.forget_one();
      mapped_bytes_ -= capacity;
      return;
    }
    spare_large_bytes_ += capacity;
  }
  spares.give_back(block, taken_on_loop && loop_->is_current() && spares.has_local_room());
}

}  // namespace rdmarpc::transport
