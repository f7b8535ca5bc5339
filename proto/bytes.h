#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include <boost/endian/conversion.hpp>

#include <rdmarpc/xdr.h>

namespace rdmarpc {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

/// The caller has checked that the field lies within `bytes`.
template <typename T>
T load_be(Bytes bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return boost::endian::big_to_native(value);
}

template <typename T>
void store_be(MutableBytes bytes, std::size_t offset, T value) {
  value = boost::endian::native_to_big(value);
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

/// Removes up to `size` bytes from the front of `bytes`, and returns them.
template <typename Byte>
std::span<Byte> take_front(std::span<Byte>& bytes, std::size_t size) {
  const std::span<Byte> front = bytes.first(std::min(size, bytes.size()));
  bytes = bytes.subspan(front.size());
  return front;
}

/// Copies `from` to the front of `to`, which has room, and returns the rest of `to`.
inline MutableBytes copy_bytes(Bytes from, MutableBytes to) {
  if (!from.empty()) std::memcpy(to.data(), from.data(), from.size());
  return to.subspan(from.size());
}

/// For a size that an earlier check has bounded.
constexpr std::uint32_t to_u32(std::uint64_t size) { return static_cast<std::uint32_t>(size); }

}  // namespace rdmarpc
