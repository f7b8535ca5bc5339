#include "proto/rpcrdma/transport_header.h"

#include "proto/bytes.h"

namespace rdmarpc::proto {
namespace {

Segment decode_segment(XdrReader& in) {
  return {.handle = in.u32(), .length = in.u32(), .offset = in.u64()};
}

void encode_segment(XdrWriter& out, const Segment& segment) {
  out.words(segment.handle, segment.length, segment.offset >> 32, segment.offset);
}

void decode_chunk(XdrReader& in, std::size_t& allowance, std::vector<Segment>& segments) {
  const std::uint32_t count = in.count(std::min(allowance, in.rest().size() / kSegmentBytes));
  allowance -= count;
  for (std::uint32_t i = 0; i < count; ++i) segments.push_back(decode_segment(in));
}

void encode_chunk(XdrWriter& out, std::span<const Segment> chunk) {
  out.boolean(true);
  out.u32(to_u32(chunk.size()));
  for (const Segment& segment : chunk) encode_segment(out, segment);
}

void decode_lists(XdrReader& in, TransportHeader& header) {
  std::size_t allowance = kMaxSegments;
  while (in.boolean() && in.require(allowance > 0)) {
    --allowance;
    header.read_list.push_back({.position = in.u32(), .target = decode_segment(in)});
  }
  while (in.boolean() && in.require(header.write_chunk_count() < kMaxWriteChunks)) {
    decode_chunk(in, allowance, header.write_segments);
    header.end_write_chunk();
  }
  header.has_reply_chunk = in.boolean();
  if (header.has_reply_chunk) decode_chunk(in, allowance, header.reply_chunk);
}

void decode_error(XdrReader& in, TransportHeader& header) {
  const std::uint32_t code = in.u32();
  header.err = code == static_cast<std::uint32_t>(RdmaErrcode::kVers) ? RdmaErrcode::kVers
                                                                      : RdmaErrcode::kChunk;
  in.require(code == static_cast<std::uint32_t>(header.err));
  if (header.err == RdmaErrcode::kVers) {
    header.vers_low = in.u32();
    header.vers_high = in.u32();
  }
}

}  // namespace

void TransportHeader::clear_lists() {
  read_list.clear();
  write_segments.clear();
  write_chunk_ends.clear();
  has_reply_chunk = false;
  reply_chunk.clear();
}

std::span<Segment> TransportHeader::write_chunk(std::size_t index) {
  const std::uint32_t begin = index == 0 ? 0 : write_chunk_ends[index - 1];
  return std::span(write_segments).subspan(begin, write_chunk_ends[index] - begin);
}

void TransportHeader::end_write_chunk() {
  write_chunk_ends.push_back(to_u32(write_segments.size()));
}

std::size_t TransportHeader::encoded_size() const {
  if (proc == RdmaProc::kError) return err == RdmaErrcode::kVers ? 28 : 20;
  if (!has_chunks()) return kMinHeaderBytes;
  return kMinHeaderBytes + kReadSegmentBytes * read_list.size() + 8 * write_chunk_count() +
         kSegmentBytes * write_segments.size() +
         (has_reply_chunk ? 4 + kSegmentBytes * reply_chunk.size() : 0);
}

HeaderCheck decode_header(XdrReader& in, TransportHeader& header) {
  header.clear_lists();
  // Most headers have no chunks.
  XdrReader ahead = in;
  if (const auto [xid, vers, credit, proc, reads, writes, reply] = ahead.words<7>();
      vers == kRdmaVersion && static_cast<RdmaProc>(proc) == RdmaProc::kMsg &&
      (reads | writes | reply) == 0) {
    header.xid = xid;
    header.vers = vers;
    header.credit = credit;
    header.proc = RdmaProc::kMsg;
    in = ahead;
    return HeaderCheck::kOk;
  }
  header.xid = in.u32();
  header.vers = in.u32();
  header.credit = in.u32();
  header.proc = static_cast<RdmaProc>(in.u32());
  if (!in.ok()) return HeaderCheck::kTooShort;
  if (header.vers != kRdmaVersion) return HeaderCheck::kBadVersion;

  if (header.proc == RdmaProc::kError) {
    decode_error(in, header);
  } else if (in.require(header.proc == RdmaProc::kMsg || header.proc == RdmaProc::kNomsg)) {
    decode_lists(in, header);
  }
  if (in.ok()) return HeaderCheck::kOk;
  header.clear_lists();
  return HeaderCheck::kMalformed;
}

void encode_header(XdrWriter& out, const TransportHeader& header) {
  if (header.proc != RdmaProc::kError && !header.has_chunks()) {
    return out.words(header.xid, header.vers, header.credit, header.proc, 0, 0, 0);
  }
  out.words(header.xid, header.vers, header.credit, header.proc);
  if (header.proc == RdmaProc::kError) {
    out.u32(static_cast<std::uint32_t>(header.err));
    if (header.err == RdmaErrcode::kVers) {
      out.u32(header.vers_low);
      out.u32(header.vers_high);
    }
    return;
  }
  for (const ReadSegment& segment : header.read_list) {
    out.boolean(true);
    out.u32(segment.position);
    encode_segment(out, segment.target);
  }
  out.boolean(false);
  std::uint32_t begin = 0;
  for (const std::uint32_t end : header.write_chunk_ends) {
    encode_chunk(out, std::span(header.write_segments).subspan(begin, end - begin));
    begin = end;
  }
  out.boolean(false);
  if (header.has_reply_chunk) {
    encode_chunk(out, header.reply_chunk);
  } else {
    out.boolean(false);
  }
}

std::uint64_t total_length(std::span<const Segment> chunk) {
  std::uint64_t total = 0;
  for (const Segment& segment : chunk) total += segment.length;
  return total;
}

}  // namespace rdmarpc::proto
