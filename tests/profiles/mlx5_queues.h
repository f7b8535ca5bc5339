// The memory that mlx5's library pins for queues. The product has its own estimate, which tests
// compare with this.
#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>

namespace rdmarpc::profiles {

inline constexpr std::size_t kPageBytes = 4096;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/// By mlx5_calc_wq_size. Nothing if the send queue would be too large.
constexpr std::optional<std::size_t> mlx5_queue_pair_bytes(const ibv_qp_cap& wish) {
  constexpr std::size_t kRoomForBind = 192;  // _sq_overhead
  constexpr std::size_t kScatterEntry = 16;
  constexpr std::size_t kBlock = 64;
  constexpr std::size_t kMostBlocks = 32768;  // Firmware.
  const std::size_t inlined = wish.max_inline_data > 0 ? round_up(4 + wish.max_inline_data, 16) : 0;
  const std::size_t entry =
      round_up(kRoomForBind + std::max(kScatterEntry * wish.max_send_sge, inlined), kBlock);
  const std::size_t sends = std::bit_ceil(entry * wish.max_send_wr);
  if (sends > kMostBlocks * kBlock) return std::nullopt;
  const std::size_t receives = std::bit_ceil(std::size_t{wish.max_recv_wr}) *
                               std::bit_ceil(kScatterEntry * std::max(wish.max_recv_sge, 1U));
  return round_up(sends + std::max(receives, kBlock), kPageBytes);
}

/// By create_cq and mlx5_alloc_cq_buf.
constexpr std::size_t mlx5_completion_queue_bytes(std::size_t entries) {
  return round_up(std::bit_ceil(entries + 1) * 64, kPageBytes);
}

}  // namespace rdmarpc::profiles
