// What two ends tell each other when they connect (RFC 8797).
#pragma once

#include <cstdint>
#include <vector>

#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

inline constexpr std::uint32_t kMinInlineBytes = 1024;
inline constexpr std::uint32_t kMaxInlineBytes = 256 * 1024;

/// The defaults are what a peer that sends none is taken to mean.
struct PrivateData {
  bool remote_invalidation = false;
  std::uint32_t send_bytes = kMinInlineBytes;
  std::uint32_t receive_bytes = kMinInlineBytes;

  friend bool operator==(const PrivateData&, const PrivateData&) = default;
};

/// Sizes are rounded down to whole KiB.
std::vector<std::byte> encode_private_data(const PrivateData& data);
/// Finds the message at any offset: InfiniBand pads it, and other layers put their own in front.
PrivateData decode_private_data(Bytes bytes);

/// The inline thresholds in each direction, as `local` sees them.
PrivateData agree(const PrivateData& local, const PrivateData& peer);

}  // namespace rdmarpc::proto
