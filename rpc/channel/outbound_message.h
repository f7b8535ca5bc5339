#pragma once

#include <array>
#include <vector>

#include "transport/memory/buffer_pool.h"

namespace rdmarpc::channel {

/// No call or reply is larger.
inline constexpr std::size_t kMaxMessageBytes = transport::BufferPool::kMaxBytes;

/// An RPC call or reply: XDR in a pool buffer, and bulk items that stay where their owner has them.
class OutboundMessage final : public Encoder {
 public:
  struct Item {
    std::size_t position = 0;  ///< In the XDR, just past the item's length word.
    std::size_t size = 0;
    std::size_t first_piece = 0;
    std::size_t piece_count = 0;
    bool reduced = false;  ///< It travels in a chunk, so the stream leaves out its bytes and pad.
  };

  explicit OutboundMessage(transport::BufferPool& pool) : pool_(pool) {}

  void bulk_pieces(std::span<const Bytes> pieces) override;
  void clear();

  [[nodiscard]] std::span<Item> items() { return items_; }
  [[nodiscard]] std::span<const Item> items() const { return items_; }
  [[nodiscard]] std::span<const Bytes> pieces() const { return pieces_; }
  [[nodiscard]] std::span<const Bytes> pieces(const Item& item) const {
    return pieces().subspan(item.first_piece, item.piece_count);
  }
  void set_reduced(bool reduced);

  /// The size of the stream.
  [[nodiscard]] std::size_t size() const;
  /// Calls `visit` with each run of the stream's bytes, some of which are empty.
  template <typename Visit>
  void for_each_run(Visit visit) const {
    static constexpr std::array<std::byte, 3> kPad{};
    std::size_t done = 0;
    for (const Item& item : items_) {
      if (item.reduced) continue;
      visit(written().subspan(done, item.position - done));
      done = item.position;
      for (const Bytes piece : pieces(item)) visit(piece);
      visit(Bytes(kPad).first(xdr_padded(item.size) - item.size));
    }
    visit(written().subspan(done));
  }
  /// Copies the stream to `out`, and returns how many of its bytes were bulk data.
  [[nodiscard]] std::size_t flatten(MutableBytes out) const;

 private:
  MutableBytes grow(std::size_t size) override;

  transport::BufferPool& pool_;
  transport::Buffer buffer_;
  std::vector<Item> items_;
  std::vector<Bytes> pieces_;
};

}  // namespace rdmarpc::channel
