#include "transport/iwarp/fpdu_reader.h"

namespace rdmarpc::iwarp {
namespace {

using proto::kFpduCrcBytes;
using proto::kFpduLengthBytes;

/// A busy connection must let its own sender, and other connections, have a turn.
constexpr int kReadsPerTurn = 16;

}  // namespace

bool FpduReader::pump(transport::Stream& stream) {
  const transport::Buffer buffer = context_.pool->take(kMaxHead + transport::ReadAhead::kMax);
  const MutableBytes stage = buffer.bytes();
  for (int reads = 0; reads < kReadsPerTurn && !target_.stopped(); ++reads) {
    const MutableBytes ahead =
        copy_bytes(Bytes(carry_).first(carry_bytes_), stage).first(read_ahead_.size());
    std::array pieces{transport::to_iovec(unfilled_), transport::to_iovec(ahead)};
    const std::size_t asked = unfilled_.size() + ahead.size();
    const std::size_t got = stream.receive(std::span(pieces).subspan(unfilled_.empty() ? 1 : 0));
    if (got == 0) return reads > 0;

    const Bytes placed = take_front(unfilled_, got);
    if (use_crc_) crc_.add(placed);
    context_.counters.placed_bytes += placed.size();
    if (got == asked) read_ahead_.filled();

    Bytes input = stage.first(carry_bytes_ + got - placed.size());
    while (in_segment_ ? parse_rest(input) : parse_head(input)) {
      if (target_.stopped()) return true;
    }
    copy_bytes(input, carry_);
    carry_bytes_ = input.size();
    if (got < asked) break;
  }
  return true;
}

bool FpduReader::is_placing(std::uint32_t key) const {
  return in_segment_ && header_.opcode == proto::RdmapOpcode::kWrite && header_.stag == key &&
         !payload_.empty();
}

bool FpduReader::parse_head(Bytes& input) {
  if (input.size() <= kFpduLengthBytes) return false;
  const std::size_t ulpdu_bytes = load_be<std::uint16_t>(input, 0);
  const std::size_t header_bytes = proto::ddp_header_size(input[kFpduLengthBytes]);
  if (ulpdu_bytes < header_bytes) {
    head_bytes_ = 0;
    target_.on_fault(proto::TerminateCause::kStreamFailure);
    return true;
  }
  const std::size_t head_bytes = kFpduLengthBytes + header_bytes;
  if (input.size() < head_bytes) return false;
  head_bytes_ = head_bytes;
  copy_bytes(input.first(head_bytes), head_);
  header_ = proto::decode_ddp_header(input.subspan(kFpduLengthBytes));

  const std::size_t size = ulpdu_bytes - header_bytes;
  trailer_bytes_ = proto::fpdu_pad(ulpdu_bytes) + kFpduCrcBytes;
  read_ahead_.saw_payload(size);
  unfilled_ = target_.place(header_, size, input.size() >= head_bytes + size + trailer_bytes_);
  if (target_.stopped()) return true;

  crc_ = {};
  const bool stays = unfilled_.size() < size;
  const Bytes consumed = take_front(input, head_bytes + (stays ? size : 0));
  if (use_crc_) crc_.add(consumed);
  payload_ = stays ? consumed.subspan(head_bytes) : unfilled_;
  in_segment_ = true;
  return true;
}

bool FpduReader::parse_rest(Bytes& input) {
  if (const Bytes caught = take_front(input, unfilled_.size()); !caught.empty()) {
    unfilled_ = copy_bytes(caught, unfilled_);
    if (use_crc_) crc_.add(caught);
    if (header_.tagged) context_.counters.copied_bytes += caught.size();
  }
  if (input.size() < trailer_bytes_) return false;
  finish(take_front(input, trailer_bytes_));
  return true;
}

void FpduReader::finish(Bytes trailer) {
  in_segment_ = false;
  if (use_crc_) {
    crc_.add(trailer.first(trailer.size() - kFpduCrcBytes));
    if (!crc_.matches(trailer.last(kFpduCrcBytes))) {
      head_bytes_ = 0;
      return target_.on_fault(proto::TerminateCause::kCrc);
    }
  }
  target_.on_segment(header_, payload_);
}

}  // namespace rdmarpc::iwarp
