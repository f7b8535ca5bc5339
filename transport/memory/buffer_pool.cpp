#include "transport/memory/buffer_pool.h"

#include <new>

#include "transport/loop/out_of_memory.h"

namespace rdmarpc::transport {
namespace {

using size_classes::capacity_of;
using size_classes::class_of;
using size_classes::is_large;

/// What a pool that has siblings keeps of each size: a default window of inline messages.
constexpr std::size_t kMostOwnSpareBytes = 512 * kKiB;

}  // namespace

void Buffer::release() noexcept {
  ASAN_POISON_MEMORY_REGION(block_, capacity_of(size_class_));
  pool_->give_back(block_, size_class_, taken_on_loop_);
}

BufferPool::BufferPool(std::shared_ptr<Loop> loop, std::shared_ptr<MemoryMap> map)
    : loop_(std::move(loop)), store_(std::make_shared<SlabStore>(std::move(map))) {}

BufferPool::BufferPool(std::shared_ptr<Loop> loop, BufferPool& sibling)
    : loop_(std::move(loop)), store_(sibling.store_), has_siblings_(true) {
  sibling.has_siblings_ = true;
}

BufferPool::~BufferPool() {
  if (!has_siblings_) return;
  for (std::size_t size_class = 0; size_class < own_spares_.size(); ++size_class) {
    for (std::byte* const block : own_spares_[size_class]) store_->put_spare(block, size_class);
  }
}

Buffer BufferPool::take(std::size_t size) {
  static_assert(class_of(kMaxBytes + size_classes::kRoomBytes) == size_classes::kCount - 1);
  if (size > kMaxBytes + size_classes::kRoomBytes) throw std::bad_alloc();
  const std::size_t size_class = class_of(size);
  const bool on_loop = loop_->is_current();
  std::byte* const spare = take_spare(size_class, on_loop);
  if (spare != nullptr && is_large(size_class)) store_->uncount_large(size_class);

  Buffer buffer;
  buffer.block_ = spare != nullptr ? spare : carve(size_class, on_loop);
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

std::byte* BufferPool::take_spare(std::size_t size_class, bool on_loop) {
  std::vector<std::byte*>& own = own_spares_[size_class];
  if (!on_loop || own.empty()) return store_->take_spare(size_class);
  std::byte* const block = own.back();
  own.pop_back();
  return block;
}

std::byte* BufferPool::carve(std::size_t size_class, bool on_loop) {
  const std::size_t capacity = capacity_of(size_class);
  const MutableBytes slab = store_->add_slab(size_class);
  for (std::size_t at = slab.size() - capacity; at > 0; at -= capacity) {
    put_spare(slab.data() + at, size_class, on_loop);
  }
  return slab.data();
}

void BufferPool::give_back(std::byte* block, std::size_t size_class, bool taken_on_loop) {
  if (is_large(size_class) && !store_->count_or_free_large(block, size_class)) return;
  put_spare(block, size_class, taken_on_loop && loop_->is_current());
}

void BufferPool::put_spare(std::byte* block, std::size_t size_class, bool may_keep) {
  std::vector<std::byte*>& own = own_spares_[size_class];
  if (may_keep && has_siblings_.load(std::memory_order_relaxed)) {
    may_keep = !is_large(size_class) && own.size() * capacity_of(size_class) < kMostOwnSpareBytes;
  }
  if (!may_keep || !had_memory([&] { own.push_back(block); })) store_->put_spare(block, size_class);
}

}  // namespace rdmarpc::transport
