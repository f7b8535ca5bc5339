// A call whose chunk lists a check shapes itself.
#pragma once

#include <optional>

#include "check/data.h"
#include "proto/rpcrdma/transport_header.h"

namespace rdmarpc::check {

class Peer;

/// The most segments in a chunk that even an NFSv4 server must take (RFC 8267, 6.4.2).
inline constexpr std::size_t kManySegments = 16;

/// Of a chunk's segments.
using Lengths = std::vector<std::uint32_t>;

/// `total` bytes in `count` segments, no two neighbours alike and few a multiple of four.
Lengths uneven(std::size_t total, std::size_t count);

/// Our memory, for as long as its Peer lives.
struct Chunk {
  std::vector<proto::Segment> segments;
  std::vector<MutableBytes> memory;  ///< Of each segment.

  /// The segments' first `size` bytes, joined.
  [[nodiscard]] Data first(std::size_t size) const;
};

/// It starts as a Short message. Each function changes it into another shape.
struct Call {
  proto::TransportHeader header{};
  Data payload{};                   ///< What follows the header in the Send.
  std::uint32_t item_position = 0;  ///< Of the DDP-eligible argument, which ends the message.
  Chunk read_chunk{};
  std::vector<Chunk> write_chunks{};
  Chunk reply_chunk{};

  /// Moves the DDP-eligible argument into a Read chunk. `lengths` may cover its roundup too.
  void reduce(Peer& peer, const Lengths& lengths);
  /// Moves what is left of the message into a Position Zero Read chunk.
  void make_long(Peer& peer, std::size_t segments = 1);
  void offer_write_chunk(Peer& peer, const Lengths& lengths);
  void offer_reply_chunk(Peer& peer, const Lengths& lengths);

  /// The bytes of its Send.
  [[nodiscard]] Data encode() const;
  [[nodiscard]] bool has_handle(std::uint32_t handle) const;
};

}  // namespace rdmarpc::check
