// The lengths that a reply reports in its Write and Reply chunks (RFC 8166, 3.4.6).
#pragma once

#include <optional>

#include "proto/rpcrdma/transport_header.h"

namespace rdmarpc::proto {

/// Shortens each segment to its share of `size` bytes. False if the chunk is too small.
[[nodiscard]] bool fill_chunk(std::span<Segment> chunk, std::uint64_t size);

/// The bytes that the responder placed, or nothing if `returned` is not a filling of `offered`.
std::optional<std::uint64_t> placed_length(std::span<const Segment> offered,
                                           std::span<const Segment> returned);

/// The handle that a reply may invalidate: the call's only one. With several, one may be shared
/// between calls, as Linux's pad segment is.
std::optional<std::uint32_t> sole_handle(const TransportHeader& call);

}  // namespace rdmarpc::proto
