#pragma once

#include <random>
#include <vector>

#include "transport/provider.h"

namespace rdmarpc::iwarp {

/// One connection's STags. Offsets count from the start of the memory, so no address is disclosed.
class KeyTable {
 public:
  enum class Fault : std::uint8_t { kNone, kInvalid, kAccess, kWrap, kBounds };

  struct Entry {
    std::uint32_t key = 0;
    bool bound = false;
    transport::Access access = transport::Access::kRemoteRead;
    Bytes memory{};
    /// Read Responses still to be framed, and where in the stream the last framed one ends.
    std::uint32_t responses = 0;
    std::uint64_t responses_end = 0;
  };

  explicit KeyTable(std::mt19937& random) : random_(random) {}

  Result<transport::RemoteAddress> reserve(Bytes memory, transport::Access access);
  void release(std::uint32_t key);
  /// Null unless the key is reserved. Valid until the next reserve().
  Entry* find(std::uint32_t key);
  /// Checks an access by the peer, and sets `memory` if it is allowed.
  Fault check(transport::RemoteAddress address, std::uint64_t size, transport::Access access,
              Bytes& memory);

 private:
  std::mt19937& random_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> free_;
};

}  // namespace rdmarpc::iwarp
