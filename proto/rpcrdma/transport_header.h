// The RPC-over-RDMA version 1 transport header (RFC 8166, 4).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

inline constexpr std::uint32_t kRdmaVersion = 1;
/// A header with three empty lists.
inline constexpr std::size_t kMinHeaderBytes = 28;
inline constexpr std::size_t kSegmentBytes = 16;
inline constexpr std::size_t kReadSegmentBytes = 24;
/// In one header, over all three lists. Linux sends at most 259.
inline constexpr std::size_t kMaxSegments = 1024;
inline constexpr std::size_t kMaxWriteChunks = 64;

enum class RdmaProc : std::uint32_t { kMsg = 0, kNomsg = 1, kMsgp = 2, kDone = 3, kError = 4 };
enum class RdmaErrcode : std::uint32_t { kVers = 1, kChunk = 2 };

struct Segment {
  std::uint32_t handle = 0;
  std::uint32_t length = 0;
  std::uint64_t offset = 0;

  friend bool operator==(const Segment&, const Segment&) = default;
};

struct ReadSegment {
  std::uint32_t position = 0;
  Segment target;
};

/// Reuse one: its lists keep their capacity, so that a call needs no allocation.
struct TransportHeader {
  std::uint32_t xid = 0;
  std::uint32_t vers = kRdmaVersion;
  std::uint32_t credit = 0;
  RdmaProc proc = RdmaProc::kMsg;

  std::vector<ReadSegment> read_list{};
  /// The segments of all Write chunks, and the index at which each chunk ends.
  std::vector<Segment> write_segments{};
  std::vector<std::uint32_t> write_chunk_ends{};
  bool has_reply_chunk = false;
  std::vector<Segment> reply_chunk{};

  RdmaErrcode err = RdmaErrcode::kChunk;
  std::uint32_t vers_low = 0;
  std::uint32_t vers_high = 0;

  void clear_lists();
  [[nodiscard]] bool has_chunks() const {
    return has_reply_chunk || !read_list.empty() || !write_chunk_ends.empty();
  }
  [[nodiscard]] std::size_t write_chunk_count() const { return write_chunk_ends.size(); }
  [[nodiscard]] std::span<Segment> write_chunk(std::size_t index);
  /// Makes a chunk of the segments added since the last one ended.
  void end_write_chunk();
  [[nodiscard]] std::size_t encoded_size() const;
};

enum class HeaderCheck : std::uint8_t {
  kOk,
  kTooShort,    ///< Not even the four fixed words.
  kBadVersion,  ///< Only the fixed words are set.
  kMalformed,   ///< Likewise.
};

/// Leaves `in` at the RPC message.
HeaderCheck decode_header(XdrReader& in, TransportHeader& header);
void encode_header(XdrWriter& out, const TransportHeader& header);

std::uint64_t total_length(std::span<const Segment> chunk);

}  // namespace rdmarpc::proto
