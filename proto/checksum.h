#pragma once

#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

/// CRC-64, continued from `before`. It tells accidents apart, not attacks.
std::uint64_t crc64(Bytes bytes, std::uint64_t before = 0);

}  // namespace rdmarpc::proto
