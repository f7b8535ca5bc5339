#include "rpc/channel/rdma/chunk_offer.h"

#include "proto/rpc_message.h"
#include "proto/rpcrdma/write_back.h"

namespace rdmarpc::channel {
namespace {

using proto::CallForm;
using proto::Segment;
using transport::Access;

proto::CallShape shape_of(ClientCall& call) {
  call.message.set_reduced(false);
  const std::uint64_t reduced_reply = std::max<std::uint64_t>(
      proto::kReplyHeaderBytes + xdr_padded(call.max_result_bytes), proto::kMaxRejectionBytes);
  proto::CallShape shape{.call_bytes = call.message.size(),
                         .reduced_call_bytes = call.message.written().size(),
                         .argument_pieces = call.message.pieces(),
                         .reply_bytes = reduced_reply,
                         .reduced_reply_bytes = reduced_reply,
                         .result_pieces = call.sink_pieces};
  for (std::size_t i = 0; i < call.sinks.size(); ++i) {
    call.sinks[i].placed.reset();
    shape.reply_bytes += xdr_padded(call.sinks[i].capacity);
    // Linux refuses an empty Write chunk, so none is offered at the end of the list.
    if (call.sinks[i].capacity > 0) shape.result_items = i + 1;
  }
  return shape;
}

Result<> provide_sinks(transport::BufferPool& pool, ClientCall& call) {
  for (ResultSink& sink : call.sinks) {
    if (!sink.is_ours || sink.piece_count == 0 || sink.storage) continue;
    sink.storage = pool.try_take(sink.capacity);
    if (!sink.storage) return transport::out_of_memory(sink.capacity);
    call.sink_pieces[sink.first_piece] = sink.storage.bytes();
  }
  return {};
}

}  // namespace

/// Adds memory to the lists. Failure is sticky.
class ChunkOffer::Builder {
 public:
  Builder(ChunkOffer& offer, transport::QueuePair& queue_pair, std::uint64_t segment_bytes)
      : offer_(offer), queue_pair_(queue_pair), segment_bytes_(segment_bytes) {}

  void add_read(Bytes memory, std::size_t position) {
    expose(memory, Access::kRemoteRead, [&](const Segment& segment) {
      offer_.header_.read_list.push_back({to_u32(position), segment});
    });
  }
  void add_write(Bytes memory, std::vector<Segment>& list) {
    expose(memory, Access::kRemoteWrite, [&](const Segment& segment) { list.push_back(segment); });
  }

  void add_read_chunks(OutboundMessage& message) {
    message.set_reduced(true);
    std::size_t removed = 0;  // A position counts the earlier items, and their pads.
    for (const OutboundMessage::Item& item : message.items()) {
      for (const Bytes piece : message.pieces(item)) add_read(piece, item.position + removed);
      removed += xdr_padded(item.size);
    }
  }

  [[nodiscard]] const Result<>& result() const { return result_; }

 private:
  /// The segments of one piece share a key, which a reply can then invalidate.
  template <typename Add>
  void expose(Bytes memory, Access access, Add add) {
    if (!result_) return;
    const Result<transport::RemoteAddress> remote = queue_pair_.reserve_key(memory, access);
    if (!remote) {
      result_ = remote.error();
      return;
    }
    offer_.keys_.push_back(remote->key);
    for (std::uint64_t done = 0; done < memory.size(); done += segment_bytes_) {
      add({.handle = remote->key,
           .length = to_u32(std::min(segment_bytes_, memory.size() - done)),
           .offset = remote->offset + done});
    }
  }

  ChunkOffer& offer_;
  transport::QueuePair& queue_pair_;
  std::uint64_t segment_bytes_;
  Result<> result_;
};

Result<> ChunkOffer::build(transport::Context& context, transport::QueuePair& queue_pair,
                           ClientCall& call, const proto::CallLimits& limits) {
  if (!call.sinks.empty()) {
    if (Result<> provided = provide_sinks(*context.pool, call); !provided) return provided;
  }
  const proto::CallShape shape = shape_of(call);
  const proto::CallPlan plan = proto::plan_call(shape, limits);
  header_.clear_lists();
  header_.xid = call.xid;
  header_.proc = plan.form == CallForm::kLong ? proto::RdmaProc::kNomsg : proto::RdmaProc::kMsg;
  if (plan.form == CallForm::kInline && !plan.write_chunks && plan.reply_chunk_bytes == 0)
    return {};

  if (plan.write_chunks) call.offered_write_chunks = true;
  Builder builder(*this, queue_pair, plan.segment_bytes);
  if (plan.form == CallForm::kReadChunks) {
    builder.add_read_chunks(call.message);
  } else if (plan.form == CallForm::kLong && call.message.pieces().empty()) {
    builder.add_read(call.message.written(), 0);
  } else if (plan.form == CallForm::kLong) {
    // Linux cannot take a position-zero chunk and another Read chunk together.
    long_call_ = context.pool->try_take(shape.call_bytes);
    if (!long_call_) return transport::out_of_memory(shape.call_bytes);
    context.counters.copied_bytes += call.message.flatten(long_call_.bytes());
    builder.add_read(long_call_.bytes(), 0);
  }
  for (std::size_t i = 0; plan.write_chunks && i < shape.result_items; ++i) {
    for (const Bytes piece : call.pieces(call.sinks[i])) {
      builder.add_write(piece, header_.write_segments);
    }
    header_.end_write_chunk();
  }
  if (plan.reply_chunk_bytes > 0) {
    reply_chunk_ = context.pool->try_take(plan.reply_chunk_bytes);
    if (!reply_chunk_) return transport::out_of_memory(plan.reply_chunk_bytes);
    header_.has_reply_chunk = true;
    builder.add_write(reply_chunk_.bytes(), header_.reply_chunk);
  }
  return builder.result();
}

bool ChunkOffer::accept(transport::Context& context, proto::TransportHeader& reply,
                        Bytes inline_bytes, ClientCall& call) {
  if (!reply.read_list.empty() || reply.write_chunk_count() > header_.write_chunk_count()) {
    return false;
  }
  for (std::size_t i = 0; i < header_.write_chunk_count(); ++i) {
    call.sinks[i].placed = i < reply.write_chunk_count()
                               ? proto::placed_length(header_.write_chunk(i), reply.write_chunk(i))
                               : 0;
    if (!call.sinks[i].placed) return false;
  }
  const auto long_bytes = proto::placed_length(header_.reply_chunk, reply.reply_chunk);
  if (!long_bytes || (*long_bytes > 0) != (reply.proc == proto::RdmaProc::kNomsg)) return false;

  const Bytes message = *long_bytes > 0 ? reply_chunk_.bytes().first(*long_bytes) : inline_bytes;
  const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(message);
  if (!prefix || prefix->xid != reply.xid) return false;
  if (*long_bytes > 0) {
    call.reply_storage = std::move(reply_chunk_);
  } else {
    copy_bytes(message, context.pool->fill(call.reply_storage, message.size()));
  }
  call.reply = call.reply_storage.bytes().first(message.size());
  return true;
}

void ChunkOffer::release(transport::QueuePair& queue_pair) {
  for (const std::uint32_t key : keys_) queue_pair.release_key(key);
  keys_.clear();
  if (long_call_) long_call_ = {};
  if (reply_chunk_) reply_chunk_ = {};
}

}  // namespace rdmarpc::channel
