// DDP segments (RFC 5041) and the RDMAP messages in them (RFC 5040).
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

inline constexpr std::size_t kTaggedHeaderBytes = 14;
inline constexpr std::size_t kUntaggedHeaderBytes = 18;
inline constexpr std::size_t kReadRequestBytes = 28;

inline constexpr std::uint32_t kSendQueue = 0;
inline constexpr std::uint32_t kReadQueue = 1;
inline constexpr std::uint32_t kTerminateQueue = 2;

enum class RdmapOpcode : std::uint8_t {
  kWrite = 0,
  kReadRequest = 1,
  kReadResponse = 2,
  kSend = 3,
  kSendInvalidate = 4,
  kSendSolicited = 5,
  kSendSolicitedInvalidate = 6,
  kTerminate = 7,
};

struct DdpHeader {
  bool tagged = false;
  bool last = true;
  std::uint8_t ddp_version = 1;
  std::uint8_t rdmap_version = 1;
  RdmapOpcode opcode = RdmapOpcode::kSend;
  std::uint32_t stag = 0;  ///< Tagged: the target. Untagged: the STag to invalidate.
  std::uint32_t queue = 0;
  std::uint32_t msn = 0;
  std::uint64_t offset = 0;  ///< TO when tagged, else MO.

  [[nodiscard]] std::size_t size() const {
    return tagged ? kTaggedHeaderBytes : kUntaggedHeaderBytes;
  }
};

/// The size of the header that starts with this byte.
std::size_t ddp_header_size(std::byte first);
/// `bytes` holds at least ddp_header_size() bytes.
DdpHeader decode_ddp_header(Bytes bytes);
void encode_ddp_header(MutableBytes out, const DdpHeader& header);

struct ReadRequest {
  std::uint32_t sink_stag = 0;
  std::uint64_t sink_offset = 0;
  std::uint32_t size = 0;
  std::uint32_t source_stag = 0;
  std::uint64_t source_offset = 0;
};

ReadRequest decode_read_request(Bytes body);
std::array<std::byte, kReadRequestBytes> encode_read_request(const ReadRequest& request);

/// A Terminate's first two bytes: layer, error type and error code (RFC 5040, 4.8).
enum class TerminateCause : std::uint16_t {
  kInvalidSourceStag = 0x0100,
  kSourceBounds = 0x0101,
  kAccessRights = 0x0102,
  kSourceWrap = 0x0104,
  kCannotInvalidate = 0x0109,
  kRdmapVersion = 0x0205,
  kUnexpectedOpcode = 0x0206,
  kStreamFailure = 0x0207,
  kInvalidStag = 0x1100,
  kBounds = 0x1101,
  kWrap = 0x1103,
  kTaggedVersion = 0x1104,
  kInvalidQueue = 0x1201,
  kNoBuffer = 0x1202,
  kInvalidMsn = 0x1203,
  kInvalidOffset = 0x1204,
  kTooLong = 0x1205,
  kUntaggedVersion = 0x1206,
  kCrc = 0x2002,
  kInsufficientIrd = 0x2006,
};

/// `segment` is the offending FPDU's length field and DDP header, and `read_request` its body.
/// Either may be empty.
std::vector<std::byte> encode_terminate(TerminateCause cause, Bytes segment, Bytes read_request);
/// Always gives the raw bytes too, since Linux's siw swaps the layer and the type.
std::string describe(TerminateCause cause);

}  // namespace rdmarpc::proto
