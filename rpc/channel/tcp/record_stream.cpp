#include "rpc/channel/tcp/record_stream.h"

#include "proto/rpc_message.h"

namespace rdmarpc::channel {

RecordStream::RecordStream(transport::Context& context, transport::Socket socket,
                           std::uint32_t limit, Owner& owner)
    : owner_(owner),
      stream_(context, std::move(socket), *this),
      reader_(context, limit, *this, owner.diverts()),
      batch_(*context.pool),
      flusher_(*context.loop, [this] { close_if_out_of_memory([this] { flush(); }); }),
      resumer_(*context.loop, [this] { close_if_out_of_memory([this] { on_readable(); }); }),
      closer_(*context.loop, [this] { owner_.on_closed(*std::exchange(failure_, Error{})); }) {}

void RecordStream::close(Error why) {
  if (closed()) return;
  failure_ = std::move(why);
  stream_.close();
  closer_.schedule();
}

void RecordStream::resume() {
  if (paused_ && wants_record()) resumer_.schedule();
}

void RecordStream::append(const OutboundMessage& message) {
  if (const Bytes whole = message.written();
      message.items().empty() && whole.size() <= transport::SendBatch::kCopyLimit) {
    const MutableBytes record = batch_.reserve(4 + whole.size());
    store_be(record, 0, proto::kLastFragment | to_u32(whole.size()));
    copy_bytes(whole, record.subspan(4));
    return;
  }
  store_be(batch_.reserve(4), 0, proto::kLastFragment | to_u32(message.size()));
  message.for_each_run([&](Bytes run) { batch_.append(run); });
}

bool RecordStream::on_readable() {
  const bool any = reader_.pump(stream_);
  paused_ = !ended_ && !wants_record();
  stream_.set_reading(!ended_ && !paused_);
  return any;
}

void RecordStream::on_writable() {
  blocked_ = false;
  flusher_.schedule();
}

void RecordStream::on_end() {
  ended_ = true;
  owner_.on_end();
}

void RecordStream::on_record(transport::Buffer& storage, Bytes record) {
  owner_.on_record(storage, record);
}

void RecordStream::flush() {
  while (!closed() && !blocked_) {
    if (batch_.empty()) owner_.on_drained();
    if (batch_.empty()) return;
    blocked_ = !batch_.write(stream_);
  }
}

}  // namespace rdmarpc::channel
