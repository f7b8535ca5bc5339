// When a server's Reads came, on an adapter that answers them without telling us.
#pragma once

#include "check/files.h"

namespace rdmarpc::check {

/// A power of two, since Linux's siw rounds any other up, whatever the server above it asks for.
inline constexpr std::uint32_t kSmallIrd = 2;

using Microseconds = std::chrono::microseconds;

Microseconds median(std::vector<Microseconds> times);
/// Of procedure 0.
Microseconds usual_round_trip(Peer& peer);

struct Progress {
  std::int64_t replies = 0;
  Microseconds time{};
};

/// Writes `file` with one call of many segments, and meanwhile calls procedure 0 again and again.
/// Returns what passed from the first Read until the last ones left the server's send queue.
Progress progress_during_reads(Peer& peer, const File& file);

}  // namespace rdmarpc::check
