#include "proto/iwarp/mpa.h"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include <string_view>

#include "proto/bytes.h"

namespace rdmarpc::proto {
namespace {

constexpr std::size_t kKeyBytes = 16;
constexpr std::size_t kEnhancedBytes = 4;
constexpr std::size_t kMaxPrivateBytes = 512;
constexpr std::size_t kMarkerInterval = 512;
constexpr std::size_t kMarkerBytes = 4;

constexpr unsigned kMarkersFlag = 0x80;
constexpr unsigned kCrcFlag = 0x40;
constexpr unsigned kRejectedFlag = 0x20;
constexpr unsigned kEnhancedFlag = 0x10;
constexpr unsigned kHighFlag = 0x8000;
constexpr unsigned kLowFlag = 0x4000;

Bytes key_for(MpaFrameType type) {
  const std::string_view key =
      type == MpaFrameType::kRequest ? "MPA ID Req Frame" : "MPA ID Rep Frame";
  return std::as_bytes(std::span(key));
}

constexpr unsigned flag(bool set, unsigned mask) { return set ? mask : 0; }

std::uint16_t depth_word(bool high, bool low, std::uint16_t depth) {
  return static_cast<std::uint16_t>(flag(high, kHighFlag) | flag(low, kLowFlag) | depth);
}

bool is_enhanced(Bytes frame) {
  // In revision 1 the bit is reserved, and ignored.
  return load_be<std::uint8_t>(frame, 17) >= 2 &&
         (load_be<std::uint8_t>(frame, 16) & kEnhancedFlag) != 0;
}

Error bad_frame(std::string message) { return {ErrorKind::kProtocol, std::move(message)}; }

}  // namespace

std::vector<std::byte> encode_mpa_frame(MpaFrameType type, const MpaFrame& frame) {
  const std::size_t length = (frame.enhanced ? kEnhancedBytes : 0) + frame.private_data.size();
  std::vector<std::byte> bytes(kMpaFrameHeaderBytes + length);
  copy_bytes(key_for(type), bytes);
  bytes[16] = static_cast<std::byte>(flag(frame.markers, kMarkersFlag) | flag(frame.crc, kCrcFlag) |
                                     flag(frame.rejected, kRejectedFlag) |
                                     flag(frame.enhanced.has_value(), kEnhancedFlag));
  bytes[17] = std::byte{frame.revision};
  store_be(bytes, 18, static_cast<std::uint16_t>(length));
  if (const auto& enhanced = frame.enhanced) {
    store_be(bytes, 20, depth_word(enhanced->peer_to_peer, enhanced->rtr_send, enhanced->ird));
    store_be(bytes, 22, depth_word(enhanced->rtr_write, enhanced->rtr_read, enhanced->ord));
  }
  copy_bytes(frame.private_data, MutableBytes(bytes).last(frame.private_data.size()));
  return bytes;
}

Result<std::size_t> mpa_frame_size(MpaFrameType type, Bytes bytes) {
  const std::size_t known = std::min(bytes.size(), kKeyBytes);
  if (!std::ranges::equal(bytes.first(known), key_for(type).first(known))) {
    return bad_frame("the peer does not speak iWARP: it sent no MPA frame");
  }
  if (bytes.size() < kMpaFrameHeaderBytes) return kMpaFrameHeaderBytes;
  const unsigned revision = load_be<std::uint8_t>(bytes, 17);
  if (revision != 1 && revision != 2) {
    return bad_frame(fmt::format("the peer uses MPA revision {}, not 1 or 2", revision));
  }
  const std::size_t length = load_be<std::uint16_t>(bytes, 18);
  if (length > kMaxPrivateBytes || (is_enhanced(bytes) && length < kEnhancedBytes)) {
    return bad_frame(fmt::format("the peer's MPA frame claims {} bytes of private data", length));
  }
  return kMpaFrameHeaderBytes + length;
}

MpaFrame decode_mpa_frame(Bytes bytes) {
  const unsigned flags = load_be<std::uint8_t>(bytes, 16);
  MpaFrame frame{.markers = (flags & kMarkersFlag) != 0,
                 .crc = (flags & kCrcFlag) != 0,
                 .rejected = (flags & kRejectedFlag) != 0,
                 .revision = load_be<std::uint8_t>(bytes, 17)};
  Bytes rest = bytes.subspan(kMpaFrameHeaderBytes);
  if (is_enhanced(bytes)) {
    const unsigned first = load_be<std::uint16_t>(rest, 0);
    const unsigned second = load_be<std::uint16_t>(rest, 2);
    frame.enhanced = {.ird = static_cast<std::uint16_t>(first & kMpaNoDepth),
                      .ord = static_cast<std::uint16_t>(second & kMpaNoDepth),
                      .peer_to_peer = (first & kHighFlag) != 0,
                      .rtr_send = (first & kLowFlag) != 0,
                      .rtr_write = (second & kHighFlag) != 0,
                      .rtr_read = (second & kLowFlag) != 0};
    rest = rest.subspan(kEnhancedBytes);
  }
  frame.private_data.assign(rest.begin(), rest.end());
  return frame;
}

void Crc32c::add(Bytes bytes) {
  if (bytes.empty()) return;
  // ISA-L only reads the buffer, and inverts neither the seed nor the result.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  state_ = crc32_iscsi(data, static_cast<int>(bytes.size()), state_);
}

void Crc32c::store(MutableBytes field) const {
  store_be(field, 0, boost::endian::endian_reverse(value()));
}

bool Crc32c::matches(Bytes field) const {
  return load_be<std::uint32_t>(field, 0) == boost::endian::endian_reverse(value());
}

Bytes MarkerWriter::mark(Bytes fpdu, bool with_crc) {
  marked_.clear();
  // A marker that falls between FPDUs is 0, and later ones point at the length field behind it.
  const std::size_t length_field = stream_offset_ % kMarkerInterval == 0 ? kMarkerBytes : 0;
  while (!fpdu.empty()) {
    const std::size_t at = marked_.size();
    const std::size_t phase = (stream_offset_ + at) % kMarkerInterval;
    if (phase == 0) {
      marked_.resize(at + kMarkerBytes);
      store_be(marked_, at, to_u32(at == 0 ? 0 : at - length_field));
    } else {
      const Bytes run = take_front(fpdu, kMarkerInterval - phase);
      marked_.insert(marked_.end(), run.begin(), run.end());
    }
  }
  stream_offset_ += marked_.size();
  if (with_crc) {
    Crc32c crc;
    crc.add(Bytes(marked_).first(marked_.size() - kFpduCrcBytes));
    crc.store(MutableBytes(marked_).last(kFpduCrcBytes));
  }
  return marked_;
}

}  // namespace rdmarpc::proto
