#include <fmt/core.h>
#include <rdmarpc/call.h>

#include "rpc/client/client_core.h"

namespace rdmarpc {
namespace detail {

PendingCall::PendingCall(const std::shared_ptr<transport::Loop>& loop,
                         transport::BufferPool& buffers)
    : ClientCall(buffers), pool(buffers), timer(*loop, [this] { core->on_deadline(*this); }) {}

void PendingCall::reset() {
  serial.store((serial.load(std::memory_order_relaxed) | kCancelled) + 1,
               std::memory_order_relaxed);
  message.clear();
  sinks.clear();
  sink_pieces.clear();
  pool.empty(reply_storage);
  failure.reset();
  short_sink.reset();
  bytes_after_bulk.reset();
  release_actions.run();
  scratch.clear();
  done = {};
  kind = Kind::kRemote;
  only_address = kAnyAddress;
  resendable = keeps_first_address = one_way = offered_write_chunks = false;
}

void ReleaseCall::operator()(PendingCall* call) const {
  channel::Recycler<PendingCall>::GiveBack()(call);
}

}  // namespace detail

Encoder& Call::args() { return call_->message; }

Call& Call::expect_bulk_pieces(std::span<const MutableBytes> pieces) {
  channel::ResultSink sink{.first_piece = call_->sink_pieces.size()};
  for (const MutableBytes piece : pieces) {
    if (piece.empty()) continue;
    call_->sink_pieces.push_back(piece);
    sink.capacity += piece.size();
    ++sink.piece_count;
  }
  call_->sinks.push_back(std::move(sink));
  return *this;
}

Call& Call::expect_bulk_up_to(std::size_t bytes) {
  channel::ResultSink sink{.capacity = bytes,
                           .first_piece = call_->sink_pieces.size(),
                           .piece_count = bytes > 0 ? 1U : 0U,
                           .is_ours = true};
  if (bytes > 0) call_->sink_pieces.emplace_back();
  call_->sinks.push_back(std::move(sink));
  return *this;
}

Call& Call::bytes_after_bulk(std::size_t bytes) {
  call_->bytes_after_bulk = bytes;
  return *this;
}

Call& Call::max_results(std::size_t bytes) {
  call_->max_result_bytes = bytes;
  return *this;
}

Call& Call::timeout(std::chrono::nanoseconds time) {
  call_->timeout = std::max(time, transport::Duration::zero());
  return *this;
}

Call& Call::resendable(bool safe) {
  call_->resendable = safe;
  call_->keeps_first_address = false;
  return *this;
}

Call& Call::resendable_to_same_address() {
  call_->resendable = call_->keeps_first_address = true;
  return *this;
}

Call& Call::via(std::size_t address) {
  call_->only_address = std::min(address, detail::PendingCall::kAnyAddress - 1);
  return *this;
}

Call& Call::one_way() {
  call_->one_way = true;
  return *this;
}

MutableBytes Call::allocate(std::size_t bytes) { return call_->allocate(bytes); }
MutableBytes Reply::allocate(std::size_t bytes) { return call_->allocate(bytes); }
void Reply::on_release(UniqueFunction<void()> action) {
  call_->release_actions.add(std::move(action));
}
std::size_t Reply::address() const { return call_->last_address; }
std::uint32_t Call::xid() const { return call_->xid; }

CallId Call::id() const {
  CallId id;
  id.call_ = call_.get();
  id.serial_ = call_->serial & ~detail::PendingCall::kCancelled;
  return id;
}

Decoder::Decoder(detail::PendingCall& call) : XdrReader(call.results), call_(&call) {}

std::size_t Decoder::bulk() {
  if (!require(next_sink_ < call_->sinks.size())) return 0;
  const channel::ResultSink& sink = call_->sinks[next_sink_++];
  const std::size_t size = u32();
  if (ok() && size > sink.capacity) call_->short_sink = {size, sink.capacity};
  if (!require(size <= sink.capacity)) return 0;
  if (sink.placed) {
    if (!require(!sink.followed_by || sink.followed_by == rest().size())) return 0;
    // Servers older than RFC 8166 count the pad.
    return require(*sink.placed == size || *sink.placed == xdr_padded(size)) ? size : 0;
  }
  Bytes data = fixed(size);
  if (sink.is_ours) return data.size();
  *call_->copied_bytes += data.size();
  for (const MutableBytes piece : call_->pieces(sink)) {
    copy_bytes(take_front(data, piece.size()), piece);
  }
  return ok() ? size : 0;
}

Bytes Decoder::bulk_bytes() {
  if (next_sink_ == call_->sinks.size()) return opaque(UINT32_MAX);
  const Bytes item = rest();
  const std::size_t size = bulk();
  if (size == 0) return {};
  const channel::ResultSink& sink = call_->sinks[next_sink_ - 1];
  if (sink.is_ours && !sink.placed) return item.subspan(4, size);
  const MutableBytes memory = call_->pieces(sink).front();
  return require(size <= memory.size()) ? memory.first(size) : Bytes();
}

Error Reply::decoding_error() const {
  const auto& sink = call_->short_sink;
  if (!sink) return {ErrorKind::kProtocol, "the server's results do not decode", true};
  return {ErrorKind::kProtocol,
          fmt::format("a result has {} bytes, and the memory that the call gave for it has {}",
                      sink->needed, sink->capacity),
          true};
}

}  // namespace rdmarpc
