// Cutting a caller's list of pieces into what single calls can carry.
#pragma once

#include <boost/container/static_vector.hpp>
#include <numeric>

#include <rdmarpc/xdr.h>

namespace rdmarpc::nfs::detail {

/// Servers take only so many segments in a chunk.
inline constexpr std::size_t kMostPiecesInCall = 16;

/// `Piece` is Bytes or MutableBytes.
template <typename Piece>
std::size_t total_size(std::span<const Piece> pieces) {
  return std::transform_reduce(pieces.begin(), pieces.end(), std::size_t{0}, std::plus(),
                               [](Piece piece) { return piece.size(); });
}

/// A range of a file, and the memory that goes with it.
template <typename Piece>
struct Block {
  std::uint64_t offset = 0;
  std::size_t size = 0;
  boost::container::static_vector<Piece, kMostPiecesInCall> pieces{};

  [[nodiscard]] std::span<const Piece> memory() const { return {pieces.data(), pieces.size()}; }

  /// Drops the first `count` bytes, after showing them to `visit` with their offsets.
  template <typename Visit>
  void advance(std::size_t count, Visit visit) {
    for (size -= count; count > 0;) {
      Piece& first = pieces.front();
      const std::size_t part = std::min(count, first.size());
      visit(offset, first.first(part));
      first = first.subspan(part);
      offset += part;
      count -= part;
      if (first.empty()) pieces.erase(pieces.begin());
    }
  }
};

template <typename Piece>
class Blocks {
 public:
  /// What lies beyond the greatest offset is left out.
  Blocks(std::uint64_t offset, std::span<const Piece> pieces, std::size_t block_bytes)
      : offset_(offset),
        left_(std::min(total_size(pieces), UINT64_MAX - offset)),
        later_(pieces),
        block_bytes_(block_bytes) {}

  [[nodiscard]] std::size_t bytes_left() const { return left_; }

  Block<Piece> next() {
    Block<Piece> block{offset_};
    const std::size_t wanted = std::min(left_, block_bytes_);
    while (block.size < wanted && block.pieces.size() < kMostPiecesInCall) {
      while (current_.empty()) current_ = std::exchange(later_, later_.subspan(1)).front();
      const std::size_t part = std::min(current_.size(), wanted - block.size);
      block.pieces.push_back(std::exchange(current_, current_.subspan(part)).first(part));
      block.size += part;
    }
    offset_ += block.size;
    left_ -= block.size;
    return block;
  }

 private:
  std::uint64_t offset_;
  std::size_t left_;
  Piece current_;
  std::span<const Piece> later_;
  std::size_t block_bytes_;
};

}  // namespace rdmarpc::nfs::detail
