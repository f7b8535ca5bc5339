#pragma once

#include <array>

#include "transport/provider.h"
#include "transport/verbs/device.h"

namespace rdmarpc::verbs {

/// No query gives a device's limit on inline data, so these are tried in turn. The first is the
/// most that fits an entry of 384 bytes on mlx5. Then: irdma, bnxt_re and erdma, siw, older irdma.
inline constexpr std::array<std::uint32_t, 6> kInlineSizes{188, 101, 96, 80, 48, 0};

/// How large a connection's queues are.
struct QueueSizes {
  /// As near to the wishes as the device allows, and as is worth its memory.
  QueueSizes(const Device& device, const transport::QueuePairOptions& wishes);

  /// Room for every slot, since a failure also completes the unsignaled requests.
  [[nodiscard]] std::uint32_t completions() const { return send_slots + receives; }
  /// What the three queues pin. No verb tells, so this is by mlx5's arithmetic on every device.
  [[nodiscard]] std::uint64_t bytes() const;

  std::uint32_t send_slots = 0;
  std::uint32_t receives = 0;
};

}  // namespace rdmarpc::verbs
