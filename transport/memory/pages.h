// Memory straight from the system.
#pragma once

#include <cstddef>
#include <utility>

#include <rdmarpc/xdr.h>

namespace rdmarpc::transport {

/// The whole pages that `memory` touches, in bytes.
std::size_t page_span(Bytes memory);
std::size_t round_to_pages(std::size_t bytes);

/// Owns whole pages.
class Pages {
 public:
  Pages() = default;
  /// Throws std::bad_alloc.
  explicit Pages(std::size_t size);
  Pages(Pages&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages();

  [[nodiscard]] MutableBytes bytes() const { return bytes_; }
  /// Hands over the pages of the first `size` bytes.
  Pages split_off(std::size_t size);

 private:
  MutableBytes bytes_;
};

/// Lays pieces side by side in transparent huge pages, so that they need not be multiples of one.
class HugePages {
 public:
  /// Throws std::bad_alloc.
  Pages take(std::size_t size);

 private:
  Pages unused_;
};

}  // namespace rdmarpc::transport
