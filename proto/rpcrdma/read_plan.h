// How a responder rebuilds an RPC call from its inline bytes and Read list (RFC 8166, 3.4.5).
#pragma once

#include <cstdint>
#include <vector>

#include "proto/rpcrdma/transport_header.h"

namespace rdmarpc::proto {

/// Reuse one: its lists keep their capacity. Every `to` is an offset in the rebuilt message.
class ReadPlan {
 public:
  struct Read {
    Segment from;
    std::uint32_t to = 0;
  };

  /// False if the Read list does not describe a message of at most `limit` bytes (ERR_CHUNK).
  /// Sorts the list by position.
  [[nodiscard]] bool build(TransportHeader& header, std::size_t inline_bytes, std::uint32_t limit);

  [[nodiscard]] std::uint32_t message_bytes() const { return size_; }
  /// Where the first bulk item starts, or 0.
  [[nodiscard]] std::uint32_t first_position() const;
  [[nodiscard]] std::span<const Read> reads() const { return reads_; }

  /// Fills in every byte of `message` that no Read will.
  void place_inline(Bytes inline_bytes, MutableBytes message) const;
  /// Whether each chunk is as long as the word before it says, with or without its pad.
  [[nodiscard]] bool lengths_agree(Bytes message) const;

 private:
  struct Extent {
    std::uint32_t to = 0;
    std::uint32_t length = 0;
  };
  class ReducedStream;

  void add_read(const Segment& from);
  void add_reduced(ReducedStream& stream, std::uint32_t length);

  std::uint32_t size_ = 0;
  std::vector<Read> reads_;
  std::vector<Extent> inline_runs_;
  std::vector<Extent> chunks_;
};

}  // namespace rdmarpc::proto
