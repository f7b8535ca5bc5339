#include "rpc/channel/rdma/reply_chain.h"

#include "proto/rpcrdma/write_back.h"

namespace rdmarpc::channel {
namespace {

/// Spreads runs of bytes over a chunk that fill_chunk() has sized for them.
class ChunkWriter {
 public:
  ChunkWriter(std::span<const proto::Segment> chunk, std::vector<transport::WorkRequest>& chain)
      : chunk_(chunk), chain_(chain) {}

  void write(Bytes run) {
    while (!run.empty()) {
      const proto::Segment& segment = chunk_.front();
      const Bytes part = take_front(run, segment.length - used_);
      if (!part.empty()) {
        chain_.push_back(
            {transport::Opcode::kWrite, part, {segment.handle, segment.offset + used_}});
      }
      used_ += part.size();
      if (used_ == segment.length) {
        chunk_ = chunk_.subspan(1);
        used_ = 0;
      }
    }
  }

 private:
  std::span<const proto::Segment> chunk_;
  std::size_t used_ = 0;
  std::vector<transport::WorkRequest>& chain_;
};

bool fit(OutboundMessage& reply, std::uint32_t threshold, proto::TransportHeader& header) {
  header.read_list.clear();
  const std::span<OutboundMessage::Item> items = reply.items();
  for (std::size_t i = 0; i < header.write_chunk_count(); ++i) {
    const std::span<proto::Segment> chunk = header.write_chunk(i);
    // An empty chunk asks for its item inline.
    const bool used = i < items.size() && !chunk.empty();
    if (used) items[i].reduced = true;
    if (!proto::fill_chunk(chunk, used ? items[i].size : 0)) return false;
  }
  const bool is_long = header.encoded_size() + reply.size() > threshold;
  header.proc = is_long ? proto::RdmaProc::kNomsg : proto::RdmaProc::kMsg;
  return header.encoded_size() <= threshold &&
         proto::fill_chunk(header.reply_chunk, is_long ? reply.size() : 0);
}

}  // namespace

std::size_t reply_room(const proto::TransportHeader& call, std::uint32_t threshold) {
  if (!call.has_chunks()) return threshold - proto::kMinHeaderBytes;
  const std::size_t header = call.encoded_size() - call.read_list.size() * proto::kReadSegmentBytes;
  const std::size_t in_chunk = std::min(proto::total_length(call.reply_chunk), kMaxMessageBytes);
  return header > threshold ? 0 : std::max(threshold - header, in_chunk);
}

bool plan_reply(OutboundMessage& reply, std::uint32_t threshold, proto::TransportHeader& header,
                std::vector<transport::WorkRequest>& chain) {
  if (!fit(reply, threshold, header)) return false;
  for (std::size_t i = 0; i < reply.items().size(); ++i) {
    const OutboundMessage::Item& item = reply.items()[i];
    if (!item.reduced) continue;
    ChunkWriter writer(header.write_chunk(i), chain);
    for (const Bytes piece : reply.pieces(item)) writer.write(piece);
  }
  if (header.proc == proto::RdmaProc::kNomsg) {
    ChunkWriter writer(header.reply_chunk, chain);
    reply.for_each_run([&](Bytes run) { writer.write(run); });
  }
  return true;
}

}  // namespace rdmarpc::channel
