#include "transport/iwarp/sender.h"

namespace rdmarpc::iwarp {

using proto::RdmapOpcode;
using transport::Opcode;

void Sender::configure(bool crc, bool markers, std::uint32_t ord) {
  writer_.configure(crc, markers);
  ord_ = ord;
}

void Sender::queue(const transport::WorkRequest& request, std::optional<transport::WorkId> id) {
  queue_.push({request, id});
}

void Sender::queue_response(const proto::ReadRequest& request, Bytes source) {
  if (!source.empty()) ++keys_.find(request.source_stag)->responses;
  responses_.push({request, source});
}

void Sender::fill() {
  while (!batch_.full() && has_work()) {
    if (current_ == Source::kNone) start_message();
    if (current_ != Source::kNone) frame_segment();
  }
}

std::optional<transport::WorkId> Sender::take_completion() {
  if (framed_.empty() || framed_.front().end > batch_.written()) return std::nullopt;
  return framed_.pop().id;
}

void Sender::frame_terminate(Bytes body) {
  writer_.write({.opcode = RdmapOpcode::kTerminate, .queue = proto::kTerminateQueue, .msn = 1},
                body);
}

bool Sender::can_start_work() const {
  return !queue_.empty() &&
         (queue_.front().request.opcode != Opcode::kRead || reads_.size() < ord_);
}

void Sender::start_message() {
  // The two sources take turns with bulk data. Small messages go between them.
  if (can_respond() && (responses_turn_ || !can_start_work())) {
    const Response& response = responses_.front();
    current_ = Source::kResponse;
    header_ = {.tagged = true,
               .opcode = RdmapOpcode::kReadResponse,
               .stag = response.request.sink_stag,
               .offset = response.request.sink_offset};
    rest_ = response.source;
    responses_turn_ = false;
    return;
  }
  const transport::WorkRequest& request = queue_.front().request;
  if (request.opcode == Opcode::kRead) return frame_read_request(queue_.pop());
  current_ = Source::kQueue;
  rest_ = request.local;
  if (request.opcode == Opcode::kWrite) {
    header_ = {.tagged = true,
               .opcode = RdmapOpcode::kWrite,
               .stag = request.remote.key,
               .offset = request.remote.offset};
    responses_turn_ = true;
  } else if (request.opcode == Opcode::kSendInvalidate) {
    header_ = {
        .opcode = RdmapOpcode::kSendInvalidate, .stag = request.remote.key, .msn = ++send_msn_};
  } else {
    header_ = {.opcode = RdmapOpcode::kSend, .msn = ++send_msn_};
  }
}

void Sender::frame_read_request(const Work& work) {
  // A sink is never in the key table, so only the expected Response can reach it.
  const std::uint32_t msn = ++read_msn_;
  const std::uint32_t sink_stag = 0x100 + msn % 0xff00;
  const transport::WorkRequest& request = work.request;
  reads_.push({.id = work.id.value_or(0), .sink_stag = sink_stag, .sink = request.sink()});
  writer_.write({.opcode = RdmapOpcode::kReadRequest, .queue = proto::kReadQueue, .msn = msn},
                proto::encode_read_request({.sink_stag = sink_stag,
                                            .size = to_u32(request.local.size()),
                                            .source_stag = request.remote.key,
                                            .source_offset = request.remote.offset}));
}

void Sender::frame_segment() {
  const Bytes payload = take_front(rest_, writer_.max_payload());
  header_.last = rest_.empty();
  const bool copied = writer_.write(header_, payload);
  if (copied && header_.tagged) counters_.copied_bytes += payload.size();
  header_.offset += payload.size();
  if (header_.last) end_message();
}

void Sender::end_message() {
  if (std::exchange(current_, Source::kNone) == Source::kQueue) {
    if (const auto id = queue_.pop().id) framed_.push({*id, batch_.appended()});
  } else if (const Response response = responses_.pop(); !response.source.empty()) {
    KeyTable::Entry& entry = *keys_.find(response.request.source_stag);
    --entry.responses;
    entry.responses_end = batch_.appended();
  }
}

}  // namespace rdmarpc::iwarp
