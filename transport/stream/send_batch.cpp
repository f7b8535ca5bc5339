#include "transport/stream/send_batch.h"

#include <algorithm>
#include <climits>

#include "proto/ensure.h"

namespace rdmarpc::transport {
namespace {

constexpr std::size_t kFullBytes = 248 * kKiB;  // Four of iWARP's largest FPDUs.
constexpr std::size_t kFullPieces = 256;
/// A longer piece is cut into these, and each ends a system call. On loopback that moves 1 MiB
/// faster than one call does.
constexpr std::size_t kSliceBytes = 252 * kKiB;

/// What one system call sends.
std::span<iovec> next_send(std::span<iovec> pieces) {
  pieces = pieces.first(std::min<std::size_t>(pieces.size(), IOV_MAX));
  const auto slice = std::ranges::find(pieces, kSliceBytes, &iovec::iov_len);
  return slice == pieces.end() ? pieces : std::span(pieces.begin(), slice + 1);
}

}  // namespace

bool SendBatch::full() const {
  return appended_ - written_ >= kFullBytes || pieces_.size() >= kFullPieces;
}

MutableBytes SendBatch::reserve(std::size_t size) {
  if (room_.size() < size) {
    ensure(size <= kMaxReserve);
    room_ = staging_.emplace_back(pool_.take(kMaxReserve)).bytes();
  }
  const MutableBytes reserved = take_front(room_, size);
  add_piece(reserved);
  return reserved;
}

void SendBatch::append(Bytes bytes) {
  if (bytes.size() <= kCopyLimit) {
    copy_bytes(bytes, reserve(bytes.size()));
    return;
  }
  for (; bytes.size() > kSliceBytes + kSliceBytes / 2; bytes = bytes.subspan(kSliceBytes)) {
    pieces_.push_back(to_iovec(bytes.first(kSliceBytes)));
    appended_ += kSliceBytes;
  }
  add_piece(bytes);
}

void SendBatch::add_piece(Bytes bytes) {
  if (bytes.empty()) return;
  appended_ += bytes.size();
  if (!pieces_.empty() && pieces_.back().iov_len != kSliceBytes &&
      static_cast<std::byte*>(pieces_.back().iov_base) + pieces_.back().iov_len == bytes.data()) {
    pieces_.back().iov_len += bytes.size();
  } else {
    pieces_.push_back(to_iovec(bytes));
  }
}

bool SendBatch::write(Stream& stream) {
  while (!empty()) {
    const std::span<iovec> offered = next_send(std::span(pieces_).subspan(next_piece_));
    const std::size_t end = next_piece_ + offered.size();
    std::size_t sent = stream.send(offered);
    written_ += sent;
    for (; next_piece_ < end && sent >= pieces_[next_piece_].iov_len; ++next_piece_) {
      sent -= pieces_[next_piece_].iov_len;
    }
    if (next_piece_ < end) {
      iovec& partial = pieces_[next_piece_];
      partial = {static_cast<std::byte*>(partial.iov_base) + sent, partial.iov_len - sent};
      return false;
    }
  }
  pieces_.clear();
  next_piece_ = 0;
  staging_.clear();
  room_ = {};
  return true;
}

void SendBatch::detach() {
  if (empty()) return;
  Buffer copy = pool_.take(appended_ - written_);
  MutableBytes rest = copy.bytes();
  for (const iovec& piece : std::span(pieces_).subspan(next_piece_)) {
    rest = copy_bytes({static_cast<const std::byte*>(piece.iov_base), piece.iov_len}, rest);
  }
  pieces_.assign(1, to_iovec(copy.bytes()));
  next_piece_ = 0;
  staging_.clear();
  staging_.push_back(std::move(copy));
  room_ = {};
}

}  // namespace rdmarpc::transport
