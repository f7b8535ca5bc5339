// MPA, which frames iWARP on TCP: set-up frames (RFC 5044, 7.1; RFC 6581) and FPDUs (RFC 5044, 4).
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <rdmarpc/error.h>
#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

inline constexpr std::size_t kMpaFrameHeaderBytes = 20;
/// An IRD or ORD that is left to the application.
inline constexpr std::uint16_t kMpaNoDepth = 0x3fff;

enum class MpaFrameType : std::uint8_t { kRequest, kReply };

/// Revision 2's addition (RFC 6581, 9).
struct MpaEnhanced {
  std::uint16_t ird = 0;
  std::uint16_t ord = 0;
  bool peer_to_peer = false;
  bool rtr_send = false;
  bool rtr_write = false;
  bool rtr_read = false;
};

struct MpaFrame {
  bool markers = false;
  bool crc = false;
  bool rejected = false;
  std::uint8_t revision = 1;
  std::optional<MpaEnhanced> enhanced{};
  std::vector<std::byte> private_data{};
};

std::vector<std::byte> encode_mpa_frame(MpaFrameType type, const MpaFrame& frame);
/// The size of the frame that starts with `bytes`, as far as they tell. Fails at the first byte
/// that cannot belong to one.
Result<std::size_t> mpa_frame_size(MpaFrameType type, Bytes bytes);
/// `bytes` is one whole frame, by mpa_frame_size().
MpaFrame decode_mpa_frame(Bytes bytes);

inline constexpr std::size_t kFpduLengthBytes = 2;
inline constexpr std::size_t kFpduCrcBytes = 4;

constexpr std::size_t fpdu_pad(std::size_t ulpdu_bytes) {
  return (4 - (kFpduLengthBytes + ulpdu_bytes) % 4) % 4;
}

class Crc32c {
 public:
  void add(Bytes bytes);
  [[nodiscard]] std::uint32_t value() const { return ~state_; }
  /// The field's low byte goes first, unlike every other integer in iWARP.
  void store(MutableBytes field) const;
  [[nodiscard]] bool matches(Bytes field) const;

 private:
  std::uint32_t state_ = 0xffff'ffff;
};

/// Puts a marker at every 512th byte of a stream, for a peer that asks for them (RFC 5044, 4.3).
class MarkerWriter {
 public:
  /// `fpdu` is whole, but for the value of its CRC field. The result lasts until the next call.
  Bytes mark(Bytes fpdu, bool with_crc);

 private:
  std::uint64_t stream_offset_ = 0;
  std::vector<std::byte> marked_;
};

}  // namespace rdmarpc::proto
