#include "transport/iwarp/fpdu_writer.h"

namespace rdmarpc::iwarp {
namespace {

using proto::kFpduCrcBytes;
using proto::kFpduLengthBytes;

/// Under RFC 5044's limit of 64,768 bytes for a ULPDU.
constexpr std::size_t kMaxPayload = 63 * kKiB;
/// Markers force a copy, and such an FPDU is built in one piece.
constexpr std::size_t kMaxMarkedPayload = 8 * kKiB;

void encode_head(MutableBytes out, const proto::DdpHeader& header, std::size_t payload_bytes) {
  store_be(out, 0, static_cast<std::uint16_t>(header.size() + payload_bytes));
  proto::encode_ddp_header(out.subspan(kFpduLengthBytes), header);
}

}  // namespace

void FpduWriter::configure(bool crc, bool markers) {
  crc_ = crc;
  if (markers) markers_.emplace();
}

std::size_t FpduWriter::max_payload() const { return markers_ ? kMaxMarkedPayload : kMaxPayload; }

bool FpduWriter::write(const proto::DdpHeader& header, Bytes payload) {
  const std::size_t head_bytes = kFpduLengthBytes + header.size();
  const std::size_t pad = proto::fpdu_pad(header.size() + payload.size());
  const std::size_t size = head_bytes + payload.size() + pad + kFpduCrcBytes;
  if (markers_) {
    std::array<std::byte, kMaxMarkedPayload + 32> plain{};
    encode_whole(MutableBytes(plain).first(size), header, payload);
    const Bytes marked = markers_->mark(Bytes(plain).first(size), crc_);
    copy_bytes(marked, batch_.reserve(marked.size()));
    return true;
  }
  if (payload.size() <= transport::SendBatch::kCopyLimit) {
    encode_whole(batch_.reserve(size), header, payload);
    return true;
  }
  const MutableBytes head = batch_.reserve(head_bytes);
  encode_head(head, header, payload.size());
  batch_.append(payload);
  const MutableBytes trailer = batch_.reserve(pad + kFpduCrcBytes);
  std::ranges::fill(trailer, std::byte{0});
  if (crc_) {
    proto::Crc32c crc;
    crc.add(head);
    crc.add(payload);
    crc.add(trailer.first(pad));
    crc.store(trailer.subspan(pad));
  }
  return false;
}

void FpduWriter::encode_whole(MutableBytes fpdu, const proto::DdpHeader& header,
                              Bytes payload) const {
  store_be(fpdu, fpdu.size() - 8, std::uint64_t{0});  // The pad and the CRC field.
  encode_head(fpdu, header, payload.size());
  copy_bytes(payload, fpdu.subspan(kFpduLengthBytes + header.size()));
  if (!crc_) return;
  proto::Crc32c crc;
  crc.add(fpdu.first(fpdu.size() - kFpduCrcBytes));
  crc.store(fpdu.last(kFpduCrcBytes));
}

}  // namespace rdmarpc::iwarp
