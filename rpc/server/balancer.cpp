#include "rpc/server/balancer.h"

namespace rdmarpc::detail {
namespace {

constexpr std::chrono::milliseconds kShortestSample{100};

}  // namespace

std::size_t Balancer::choose(const ConnectionCount::Counts& connections,
                             const std::vector<std::uint64_t>& calls, transport::TimePoint now) {
  calls_then_.resize(calls.size());
  share_of_calls_.resize(calls.size());
  if (now - sampled_ >= kShortestSample) {
    const std::uint64_t total = std::reduce(calls.begin(), calls.end()) -
                                std::reduce(calls_then_.begin(), calls_then_.end());
    for (std::size_t loop = 0; loop < calls.size(); ++loop) {
      share_of_calls_[loop] = static_cast<double>(calls[loop] - calls_then_[loop]) /
                              static_cast<double>(std::max<std::uint64_t>(total, 1));
    }
    calls_then_ = calls;
    sampled_ = now;
  }

  // A host's connections are busy together, so they go to different loops first. Beyond that, a
  // loop's load is its connections, and as many again divided by where the recent calls went. By
  // calls alone, a burst of new connections would all go to the one quietest loop.
  const double all = ConnectionCount::sum(connections.all);
  const auto burden = [&](std::size_t loop) {
    return std::pair(connections.of_host[loop],
                     connections.all[loop] + all * share_of_calls_[loop]);
  };
  std::size_t best = 0;
  for (std::size_t loop = 1; loop < calls.size(); ++loop) {
    if (burden(loop) < burden(best)) best = loop;
  }
  return best;
}

}  // namespace rdmarpc::detail
