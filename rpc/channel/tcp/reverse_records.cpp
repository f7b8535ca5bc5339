#include "rpc/channel/tcp/reverse_records.h"

#include "proto/rpc_message.h"
#include "proto/rpcrdma/transport_header.h"
#include "transport/url.h"

namespace rdmarpc::channel {

ReverseRecords::ReverseRecords(transport::BufferPool& pool, RecordStream& stream,
                               std::uint32_t credits, transport::Task* on_awaiting)
    : pool_(pool), stream_(stream), on_awaiting_(on_awaiting) {
  set_limits({credits, transport::kMaxInlineBytes - proto::kMinHeaderBytes, false});
}

void ReverseRecords::send(std::uint32_t /*xid*/, const OutboundMessage& message) {
  transport::Buffer record = pool_.take(4 + message.size());
  store_be(record.bytes(), 0, proto::kLastFragment | to_u32(message.size()));
  std::ignore = message.flatten(record.bytes().subspan(4));
  records_.push(std::move(record));
  stream_.want_to_send();
}

void ReverseRecords::refuse(std::uint32_t xid) {
  OutboundMessage rejection(pool_);
  proto::encode_rejection(rejection, xid, {.status = Status::kSystemErr});
  send(xid, rejection);
}

void ReverseRecords::await(Awaited what) {
  const bool has_changed = std::exchange(awaited_, what) != what;
  if (has_changed && on_awaiting_ != nullptr) on_awaiting_->schedule();
}

void ReverseRecords::exchange_batch() {
  for (; in_batch_ > 0; --in_batch_) {
    records_.pop();
    report_sent();
  }
  while (in_batch_ < records_.size() && !stream_.batch().full()) {
    stream_.batch().append(records_[in_batch_++].bytes());
  }
}

}  // namespace rdmarpc::channel
