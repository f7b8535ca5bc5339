#include "proto/rpcrdma/private_data.h"

#include "proto/bytes.h"

namespace rdmarpc::proto {
namespace {

constexpr std::uint32_t kMagic = 0xf6ab0e18;
constexpr std::byte kFormatVersion{1};
constexpr std::byte kRemoteInvalidation{1};
constexpr std::size_t kSize = 8;

std::byte size_code(std::uint32_t bytes) {
  return static_cast<std::byte>(std::clamp(bytes, kMinInlineBytes, kMaxInlineBytes) / 1024 - 1);
}

std::uint32_t size_from(std::byte code) {
  return (std::to_integer<std::uint32_t>(code) + 1) * 1024;
}

}  // namespace

std::vector<std::byte> encode_private_data(const PrivateData& data) {
  std::vector<std::byte> bytes(kSize);
  store_be(bytes, 0, kMagic);
  bytes[4] = kFormatVersion;
  bytes[5] = data.remote_invalidation ? kRemoteInvalidation : std::byte{0};
  bytes[6] = size_code(data.send_bytes);
  bytes[7] = size_code(data.receive_bytes);
  return bytes;
}

PrivateData decode_private_data(Bytes bytes) {
  for (; bytes.size() >= kSize; bytes = bytes.subspan(1)) {
    if (load_be<std::uint32_t>(bytes, 0) != kMagic || bytes[4] != kFormatVersion) continue;
    return {.remote_invalidation = (bytes[5] & kRemoteInvalidation) == kRemoteInvalidation,
            .send_bytes = size_from(bytes[6]),
            .receive_bytes = size_from(bytes[7])};
  }
  return {};
}

PrivateData agree(const PrivateData& local, const PrivateData& peer) {
  return {.remote_invalidation = local.remote_invalidation && peer.remote_invalidation,
          .send_bytes = std::min(local.send_bytes, peer.receive_bytes),
          .receive_bytes = std::min(local.receive_bytes, peer.send_bytes)};
}

}  // namespace rdmarpc::proto
