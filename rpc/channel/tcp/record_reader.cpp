#include "rpc/channel/tcp/record_reader.h"

#include <fmt/core.h>

#include "proto/rpc_message.h"
#include "rpc/channel/outbound_message.h"

namespace rdmarpc::channel {
namespace {

constexpr int kReadsPerTurn = 16;
/// Below this, a copy costs less than the further system call.
constexpr std::size_t kLeastDivertedBytes = 32 * kKiB;

}  // namespace

bool RecordReader::pump(transport::Stream& stream) {
  if (!stage_) stage_ = context_.pool->take(transport::ReadAhead::kMax);
  parse();
  bool any = false;
  for (int reads = 0; reads < kReadsPerTurn && target_.wants_record(); ++reads) {
    const MutableBytes ahead = stage_.bytes().first(read_ahead_.size());
    const std::size_t direct = in_fragment_ ? unfilled_.size() : 0;
    std::array pieces{transport::to_iovec(unfilled_), transport::to_iovec(ahead)};
    const std::size_t got = stream.receive(std::span(pieces).subspan(direct > 0 ? 0 : 1));
    any = any || got > 0;
    const std::size_t placed = take_front(unfilled_, std::min(got, direct)).size();
    context_.counters.placed_bytes += placed;
    unparsed_ = ahead.first(got - placed);
    const bool drained = unparsed_.size() < ahead.size();
    if (!drained) read_ahead_.filled();
    parse();
    if (drained) break;
  }
  if (unparsed_.empty()) stage_ = {};
  return any;
}

void RecordReader::parse() {
  while (target_.wants_record()) {
    if (take_small_record()) continue;
    if (announced_) {
      make_room(*announced_);
      announced_.reset();
      continue;
    }
    if (oversized_ && oversized_->unskipped > 0) {
      const Bytes skipped = take_front(unparsed_, oversized_->unskipped);
      oversized_->add_to_head(skipped);
      oversized_->unskipped -= skipped.size();
      if (oversized_->unskipped > 0) return;
    }
    unfilled_ = copy_bytes(take_front(unparsed_, unfilled_.size()), unfilled_);
    if (!unfilled_.empty()) return;
    if (next_part()) continue;
    in_fragment_ = !in_fragment_;
    if (in_fragment_) {
      begin_fragment(load_be<std::uint32_t>(mark_, 0));
      continue;
    }
    unfilled_ = mark_;
    if (last_fragment_) end_record();
  }
}

bool RecordReader::take_small_record() {
  const bool is_between_records =
      !in_fragment_ && last_fragment_ && unfilled_.size() == mark_.size();
  if (!is_between_records || unparsed_.size() < mark_.size()) return false;
  // Without its top bit, this wraps to a large number.
  const std::uint32_t size = load_be<std::uint32_t>(unparsed_, 0) - proto::kLastFragment;
  if (size > std::min({kSmallBytes, std::size_t{limit_}, unparsed_.size() - mark_.size()}))
    return false;
  target_.on_record(record_, take_front(unparsed_, mark_.size() + size).subspan(mark_.size()));
  return true;
}

/// False if the fragment has no further part.
bool RecordReader::next_part() {
  const MutableBytes record = record_.bytes();
  if (part_ == Part::kHead) {
    const std::optional<Diversion> wanted = target_.divert(record.first(kHeadBytes), record_bytes_);
    part_ = wanted ? Part::kDiverted : Part::kLast;
    diversion_ = wanted.value_or(Diversion());
    unfilled_ = wanted ? copy_bytes(record.first(kHeadBytes).subspan(wanted->start), wanted->memory)
                       : record.first(record_bytes_).subspan(kHeadBytes);
    return true;
  }
  if (part_ != Part::kDiverted) return false;
  part_ = Part::kLast;
  const std::size_t size = diversion_.memory.size();
  pad_bytes_ = xdr_padded(size) - size;
  record_bytes_ -= size;
  unfilled_ = record.first(record_bytes_).subspan(diversion_.start);
  return true;
}

void RecordReader::give_up_diversion() {
  if (part_ == Part::kDiverted) {
    const std::size_t after = record_bytes_ - diversion_.start - diversion_.memory.size();
    unfilled_ = record_.bytes().first(unfilled_.size() + after);
  }
  part_ = Part::kUnwanted;
}

void RecordReader::end_record() {
  if (std::exchange(part_, Part::kLast) == Part::kUnwanted) {
    record_ = {};
    record_bytes_ = pad_bytes_ = 0;
    return;
  }
  if (const std::size_t pad = std::exchange(pad_bytes_, 0); pad > 0) {
    const MutableBytes rest = record_.bytes().first(record_bytes_).subspan(diversion_.start);
    std::ranges::copy(rest.subspan(std::min(pad, rest.size())), rest.begin());
    record_bytes_ -= pad;
  }
  if (oversized_) {
    const Oversized ended = *oversized_;
    oversized_.reset();
    const Bytes head = Bytes(ended.head).first(ended.head_bytes);
    if (!target_.on_oversized(head, ended.bytes)) fail_as_not_rpc(ended.bytes);
    return;
  }
  const Bytes record = record_.bytes().first(std::exchange(record_bytes_, 0));
  transport::Buffer storage = std::move(record_);
  target_.on_record(storage, record);
}

void RecordReader::Oversized::add_to_head(Bytes next) {
  const Bytes part = take_front(next, head.size() - head_bytes);
  copy_bytes(part, MutableBytes(head).subspan(head_bytes));
  head_bytes += part.size();
}

void RecordReader::skip(std::size_t length) {
  if (!oversized_) {
    oversized_ = Oversized{.bytes = record_bytes_};
    oversized_->add_to_head(record_.bytes().first(std::exchange(record_bytes_, 0)));
    record_ = {};
  }
  oversized_->bytes += length;
  oversized_->unskipped = length;
  // Most text, such as HTTP's "GET ", reads as such a length.
  if (oversized_->bytes > kMaxMessageBytes) fail_as_not_rpc(oversized_->bytes);
}

void RecordReader::fail_as_not_rpc(std::uint64_t bytes) {
  target_.on_failed(
      {ErrorKind::kProtocol,
       fmt::format("the peer announced a message of {} bytes, and the limit is {}; it "
                   "may not be speaking RPC on TCP",
                   bytes, limit_)});
}

void RecordReader::begin_fragment(std::uint32_t mark) {
  last_fragment_ = (mark & proto::kLastFragment) != 0;
  const std::size_t length = mark & ~proto::kLastFragment;
  const std::size_t total = record_bytes_ + length;
  if (total > limit_ || oversized_) return skip(length);
  announced_ = length;
  target_.on_announced(total, last_fragment_);
}

void RecordReader::make_room(std::size_t length) {
  const std::size_t total = record_bytes_ + length;
  if (!record_ || total > record_.bytes().size()) {
    transport::Buffer larger =
        context_.pool->try_take(last_fragment_ ? total : std::min<std::size_t>(2 * total, limit_));
    if (!larger) return target_.on_failed(transport::out_of_memory(total));
    copy_bytes(record_.bytes().first(record_bytes_), larger.bytes());
    context_.counters.copied_bytes += record_bytes_;
    record_ = std::move(larger);
  }
  unfilled_ = record_.bytes().subspan(std::exchange(record_bytes_, total), length);
  if (diverts_ && last_fragment_ && length == total && total >= kLeastDivertedBytes) {
    part_ = Part::kHead;
    unfilled_ = unfilled_.first(kHeadBytes);
  }
  read_ahead_.saw_payload(length);
}

}  // namespace rdmarpc::channel
