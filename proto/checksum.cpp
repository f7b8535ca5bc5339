#include "proto/checksum.h"

#include <isa-l/crc64.h>

namespace rdmarpc::proto {

std::uint64_t crc64(Bytes bytes, std::uint64_t before) {
  return crc64_ecma_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
}

}  // namespace rdmarpc::proto
