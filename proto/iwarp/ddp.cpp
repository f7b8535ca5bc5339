#include "proto/iwarp/ddp.h"

#include <fmt/core.h>

#include "proto/bytes.h"

namespace rdmarpc::proto {
namespace {

constexpr unsigned kTaggedFlag = 0x80;
constexpr unsigned kLastFlag = 0x40;
constexpr unsigned kHasSegmentFlags = 0xc0;
constexpr unsigned kHasReadRequestFlag = 0x20;

const char* meaning(TerminateCause cause) {
  using enum TerminateCause;
  switch (cause) {
    case kInvalidSourceStag:
      return "RDMA Read with an invalid key";
    case kSourceBounds:
    case kSourceWrap:
      return "RDMA Read out of bounds";
    case kAccessRights:
      return "access that the key does not allow";
    case kCannotInvalidate:
      return "Send With Invalidate with an invalid key";
    case kRdmapVersion:
      return "wrong RDMAP version";
    case kUnexpectedOpcode:
      return "unexpected RDMAP opcode";
    case kStreamFailure:
      return "malformed RDMAP message";
    case kInvalidStag:
      return "tagged data with an invalid key";
    case kBounds:
    case kWrap:
      return "tagged data out of bounds";
    case kTaggedVersion:
    case kUntaggedVersion:
      return "wrong DDP version";
    case kInvalidQueue:
      return "invalid queue number";
    case kNoBuffer:
      return "a Send without a Receive, or a Read beyond IRD";
    case kInvalidMsn:
      return "message out of sequence";
    case kInvalidOffset:
      return "segment out of sequence";
    case kTooLong:
      return "message too long for its buffer";
    case kCrc:
      return "CRC error";
    case kInsufficientIrd:
      return "the responder's ORD exceeds the initiator's IRD";
  }
  return "unlisted error";
}

}  // namespace

std::size_t ddp_header_size(std::byte first) {
  return (std::to_integer<unsigned>(first) & kTaggedFlag) != 0 ? kTaggedHeaderBytes
                                                               : kUntaggedHeaderBytes;
}

DdpHeader decode_ddp_header(Bytes bytes) {
  const unsigned ddp = load_be<std::uint8_t>(bytes, 0);
  const unsigned rdmap = load_be<std::uint8_t>(bytes, 1);
  DdpHeader header{.tagged = (ddp & kTaggedFlag) != 0,
                   .last = (ddp & kLastFlag) != 0,
                   .ddp_version = static_cast<std::uint8_t>(ddp & 3),
                   .rdmap_version = static_cast<std::uint8_t>(rdmap >> 6),
                   .opcode = static_cast<RdmapOpcode>(rdmap & 0xf),
                   .stag = load_be<std::uint32_t>(bytes, 2)};
  if (header.tagged) {
    header.offset = load_be<std::uint64_t>(bytes, 6);
  } else {
    header.queue = load_be<std::uint32_t>(bytes, 6);
    header.msn = load_be<std::uint32_t>(bytes, 10);
    header.offset = load_be<std::uint32_t>(bytes, 14);
  }
  return header;
}

void encode_ddp_header(MutableBytes out, const DdpHeader& header) {
  out[0] = static_cast<std::byte>((header.tagged ? kTaggedFlag : 0) |
                                  (header.last ? kLastFlag : 0) | header.ddp_version);
  out[1] = std::byte{header.rdmap_version} << 6 | static_cast<std::byte>(header.opcode);
  store_be(out, 2, header.stag);
  if (header.tagged) {
    store_be(out, 6, header.offset);
  } else {
    store_be(out, 6, header.queue);
    store_be(out, 10, header.msn);
    store_be(out, 14, to_u32(header.offset));
  }
}

ReadRequest decode_read_request(Bytes body) {
  XdrReader in(body);
  return {.sink_stag = in.u32(),
          .sink_offset = in.u64(),
          .size = in.u32(),
          .source_stag = in.u32(),
          .source_offset = in.u64()};
}

std::array<std::byte, kReadRequestBytes> encode_read_request(const ReadRequest& request) {
  std::array<std::byte, kReadRequestBytes> body{};
  XdrWriter out(body);
  out.u32(request.sink_stag);
  out.u64(request.sink_offset);
  out.u32(request.size);
  out.u32(request.source_stag);
  out.u64(request.source_offset);
  return body;
}

std::vector<std::byte> encode_terminate(TerminateCause cause, Bytes segment, Bytes read_request) {
  std::vector<std::byte> body(4 + segment.size() + read_request.size());
  store_be(body, 0, static_cast<std::uint16_t>(cause));
  body[2] = static_cast<std::byte>((segment.empty() ? 0 : kHasSegmentFlags) |
                                   (read_request.empty() ? 0 : kHasReadRequestFlag));
  copy_bytes(read_request, copy_bytes(segment, MutableBytes(body).subspan(4)));
  return body;
}

std::string describe(TerminateCause cause) {
  return fmt::format("{} (Terminate {:#06x})", meaning(cause), static_cast<unsigned>(cause));
}

}  // namespace rdmarpc::proto
