// The sizes of a pool's blocks: powers of two, from 256 bytes to 1 GiB.
#pragma once

#include <algorithm>
#include <bit>

#include "proto/bytes.h"

namespace rdmarpc::transport::size_classes {

inline constexpr std::size_t kCount = 23;
inline constexpr std::size_t kSmallestBytes = 256;
inline constexpr std::size_t kSlabBytes = 128 * kKiB;
/// From this size, a class has room for headers and alignment beside a power-of-two payload.
inline constexpr std::size_t kRoomyBytes = 32 * kKiB;
inline constexpr std::size_t kRoomBytes = 8 * kKiB;

constexpr std::size_t capacity_of(std::size_t size_class) {
  const std::size_t power = kSmallestBytes << size_class;
  return power >= kRoomyBytes ? power + kRoomBytes : power;
}

constexpr std::size_t class_of(std::size_t size) {
  if (size > kRoomyBytes) size = std::max(size - kRoomBytes, kRoomyBytes);
  return std::bit_width((std::max(size, kSmallestBytes) - 1) / kSmallestBytes);
}

/// A large block is a slab by itself.
constexpr bool is_large(std::size_t size_class) { return capacity_of(size_class) > kSlabBytes; }

}  // namespace rdmarpc::transport::size_classes
