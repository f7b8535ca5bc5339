#include "transport/verbs/queue_sizes.h"

#include <bit>

namespace rdmarpc::verbs {
namespace {

// As in rdma-core's mlx5 provider, which rounds each queue up to a power of two.
constexpr std::size_t kSendEntryBytes = 384;
constexpr std::size_t kReceiveEntryBytes = 16;
constexpr std::size_t kCompletionBytes = 64;
constexpr std::size_t kLargestSendQueue = 2 * kMiB;
constexpr std::size_t kSmallSendQueue = 256 * kKiB;

/// A large send queue is rounded down instead, since chains can wait for slots outside it.
std::uint32_t fit_send_slots(std::uint32_t slots) {
  const std::size_t bytes = std::min(slots * kSendEntryBytes, kLargestSendQueue);
  return bytes <= kSmallSendQueue ? slots : to_u32(std::bit_floor(bytes) / kSendEntryBytes);
}

}  // namespace

QueueSizes::QueueSizes(const Device& device, const transport::QueuePairOptions& wishes) {
  const auto most =
      static_cast<std::uint32_t>(std::min(device.limits.max_qp_wr, device.limits.max_cqe / 2));
  send_slots = fit_send_slots(std::min(wishes.send_slots, most));
  receives = std::min(wishes.receives, most);
}

std::uint64_t QueueSizes::bytes() const {
  return transport::round_to_pages(std::bit_ceil(send_slots * kSendEntryBytes) +
                                   std::bit_ceil(receives * kReceiveEntryBytes)) +
         transport::round_to_pages(std::bit_ceil(completions() + 1) * kCompletionBytes);
}

}  // namespace rdmarpc::verbs
