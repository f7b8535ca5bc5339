#include "transport/memory/pages.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "proto/bytes.h"
#include "transport/memory/memory_map.h"

namespace rdmarpc::transport {
namespace {

constexpr std::size_t kHugePageBytes = 2 * kMiB;
/// Addresses cost nothing until they are touched.
constexpr std::size_t kStretchBytes = 16 * kHugePageBytes;

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }
std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

}  // namespace

std::size_t round_to_pages(std::size_t bytes) { return round_up(bytes, page_bytes()); }

std::size_t page_span(Bytes memory) {
  return round_to_pages(address_of(memory) % page_bytes() + memory.size());
}

Pages::Pages(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  bytes_ = {static_cast<std::byte*>(start), round_to_pages(size)};
}

Pages::~Pages() {
  if (bytes_.empty()) return;
  ASAN_UNPOISON_MEMORY_REGION(bytes_.data(), bytes_.size());
  munmap(bytes_.data(), bytes_.size());
}

Pages Pages::split_off(std::size_t size) {
  Pages first;
  first.bytes_ = bytes_.first(round_to_pages(size));
  bytes_ = bytes_.subspan(first.bytes_.size());
  return first;
}

Pages HugePages::take(std::size_t size) {
  if (size > unused_.bytes().size()) {
    unused_ = Pages(round_up(size, kStretchBytes) + kHugePageBytes);
    const std::uintptr_t start = address_of(unused_.bytes());
    unused_.split_off(round_up(start, kHugePageBytes) - start);
    madvise(unused_.bytes().data(), unused_.bytes().size(), MADV_HUGEPAGE);
  }
  return unused_.split_off(size);
}

}  // namespace rdmarpc::transport
