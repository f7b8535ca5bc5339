#pragma once

#include "rpc/server/connection_count.h"
#include "transport/loop/loop.h"

namespace rdmarpc::detail {

/// Chooses a loop for each new connection by load. A connection then stays on its loop.
class Balancer {
 public:
  /// `calls` is how many each loop has had since the server began.
  std::size_t choose(const ConnectionCount::Counts& connections,
                     const std::vector<std::uint64_t>& calls, transport::TimePoint now);

 private:
  transport::TimePoint sampled_;
  std::vector<std::uint64_t> calls_then_;
  std::vector<double> share_of_calls_;  ///< Between the last two samples.
};

}  // namespace rdmarpc::detail
