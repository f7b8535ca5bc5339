#pragma once

#include <sanitizer/asan_interface.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "proto/bytes.h"
#include "transport/loop/loop.h"
#include "transport/memory/slab_store.h"

namespace rdmarpc::transport {

class BufferPool;

/// Pool memory, which holds an earlier user's bytes. It may move between threads, and outlive
/// everything else.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() {
    if (pool_) release();
  }

  explicit operator bool() const { return bytes_.data() != nullptr; }
  /// As many bytes as were asked for.
  [[nodiscard]] MutableBytes bytes() const { return bytes_; }

 private:
  friend class BufferPool;
  void release() noexcept;
  void swap(Buffer& other) noexcept {
    pool_.swap(other.pool_);
    std::swap(block_, other.block_);
    std::swap(bytes_, other.bytes_);
    std::swap(size_class_, other.size_class_);
    std::swap(taken_on_loop_, other.taken_on_loop_);
  }

  std::shared_ptr<BufferPool> pool_;
  std::byte* block_ = nullptr;
  MutableBytes bytes_;  ///< Null while the block is only kept.
  std::uint8_t size_class_ = 0;
  bool taken_on_loop_ = false;
};

/// Buffers in power-of-two classes, cut from slabs that providers register once. The most recently
/// returned one, which is still in cache, goes out first. For any thread; lock-free on the loop's,
/// within what it keeps for itself.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr std::size_t kMaxBytes = 1024 * kMiB;
  static constexpr std::size_t kSmallestBytes = size_classes::kSmallestBytes;
  static constexpr std::size_t kPageBytes = 4096;

  BufferPool(std::shared_ptr<Loop> loop, std::shared_ptr<MemoryMap> map);
  /// For another loop, with the same slabs as `sibling`. Each then keeps only a little for itself.
  BufferPool(std::shared_ptr<Loop> loop, BufferPool& sibling);
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  /// Starts on a page if `size` is a page or more. Throws std::bad_alloc.
  Buffer take(std::size_t size);
  /// For a size that a peer chose: returns an empty buffer if the system refuses.
  Buffer try_take(std::size_t size);
  /// These two are for a record that is used again and again. Emptying keeps a block of the
  /// smallest size, and filling uses that if it can, so most calls never reach the pool.
  void empty(Buffer& buffer) const {
    if (!buffer) return;
    if (buffer.size_class_ > 0 || buffer.pool_.get() != this) return Buffer().swap(buffer);
    ASAN_POISON_MEMORY_REGION(buffer.block_, kSmallestBytes);
    buffer.bytes_ = {};
  }
  MutableBytes fill(Buffer& buffer, std::size_t size) {
    if (size > kSmallestBytes || buffer.pool_.get() != this) return (buffer = take(size)).bytes();
    ASAN_UNPOISON_MEMORY_REGION(buffer.block_, size);
    return buffer.bytes_ = {buffer.block_, size};
  }
  /// These three are for its siblings too. Beyond the limit, large buffers go back to the system.
  void limit_spares(std::size_t bytes) { store_->limit_large_spares(bytes); }
  void use_huge_pages() { store_->use_huge_pages(); }
  [[nodiscard]] std::size_t mapped_bytes() const { return store_->mapped_bytes(); }

 private:
  friend class Buffer;

  std::byte* take_spare(std::size_t size_class, bool on_loop);
  std::byte* carve(std::size_t size_class, bool on_loop);
  void give_back(std::byte* block, std::size_t size_class, bool taken_on_loop);
  void put_spare(std::byte* block, std::size_t size_class, bool may_keep);

  std::shared_ptr<Loop> loop_;
  std::shared_ptr<SlabStore> store_;
  /// For the loop's thread. A block that another thread took goes back to the store, or these would
  /// grow for ever while that thread made new ones.
  std::array<std::vector<std::byte*>, size_classes::kCount> own_spares_;
  std::atomic<bool> has_siblings_ = false;
};

}  // namespace rdmarpc::transport
