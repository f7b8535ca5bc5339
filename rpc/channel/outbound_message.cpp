#include "rpc/channel/outbound_message.h"

#include <bit>

namespace rdmarpc::channel {
namespace {

constexpr std::size_t kFirstBytes = transport::BufferPool::kSmallestBytes;

}  // namespace

void OutboundMessage::bulk_pieces(std::span<const Bytes> pieces) {
  Item item{.first_piece = pieces_.size()};
  for (const Bytes piece : pieces) {
    if (piece.empty()) continue;
    pieces_.push_back(piece);
    item.size += piece.size();
    ++item.piece_count;
  }
  if (!require(item.size <= kMaxMessageBytes)) return;
  u32(to_u32(item.size));
  item.position = written().size();
  items_.push_back(item);
}

void OutboundMessage::clear() {
  restart({});
  pool_.empty(buffer_);
  items_.clear();
  pieces_.clear();
}

void OutboundMessage::set_reduced(bool reduced) {
  for (Item& item : items_) item.reduced = reduced;
}

std::size_t OutboundMessage::size() const {
  std::size_t size = written().size();
  for (const Item& item : items_) size += item.reduced ? 0 : xdr_padded(item.size);
  return size;
}

std::size_t OutboundMessage::flatten(MutableBytes out) const {
  for_each_run([&](Bytes run) { out = copy_bytes(run, out); });
  std::size_t bulk_bytes = 0;
  for (const Item& item : items_) bulk_bytes += item.reduced ? 0 : item.size;
  return bulk_bytes;
}

MutableBytes OutboundMessage::grow(std::size_t size) {
  if (size <= kFirstBytes) return pool_.fill(buffer_, kFirstBytes);
  if (size <= kMaxMessageBytes) {
    transport::Buffer larger = pool_.take(std::bit_ceil(size));
    copy_bytes(written(), larger.bytes());
    buffer_ = std::move(larger);
  }
  return buffer_.bytes();
}

}  // namespace rdmarpc::channel
