#pragma once

#include <array>
#include <functional>

#include <rdmarpc/client.h>

#include "cli/latencies.h"

namespace rdmarpc::cli {

enum class Op : std::uint8_t { kNull, kRead, kWrite, kStat, kMix };

/// The mixed load: 50% reads, 20% writes and 30% metadata calls.
inline constexpr std::size_t kMixBytes = std::size_t{32} * 1024;
inline constexpr std::uint32_t kMixSegmentBytes = 4096;
inline constexpr std::uint32_t kMixDepth = 100;

struct LoadResult {
  std::chrono::nanoseconds time{};
  std::uint64_t bytes = 0;
  Latencies latencies;
  std::array<Latencies, 4> latencies_by_op;  ///< For the mixed load only.
  std::optional<Error> error;
  bool wrong_data = false;
};

/// Keeps a number of the test program's calls in flight, each with a buffer of its own, and checks
/// every answer. For the loop's thread.
class Load {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  /// A run ends at the first of its two limits, or at the first failure.
  struct Run {
    std::uint64_t calls = UINT64_MAX;
    std::chrono::nanoseconds time = std::chrono::nanoseconds::max();
    bool check_all = false;  ///< Whole buffers, and not only their ends.
  };

  Load(EventLoop& loop, Client& client, Op op, std::size_t size, std::uint32_t depth,
       std::function<TimePoint()> clock = std::chrono::steady_clock::now);

  /// For Op::kNull on a server that lacks the test program.
  void call_instead(const Procedure& null_procedure) { other_null_ = null_procedure; }

  LoadResult run(const Run& limits);

 private:
  struct Slot {
    MutableBytes buffer;
    std::size_t home = 0;  ///< Where in the test file its transfers start from.
    Op op = Op::kNull;
    std::uint64_t stamp = 0;
    TimePoint start;
  };

  void issue(Slot& slot, TimePoint now);
  void start(Slot& slot);
  template <typename Results>
  [[nodiscard]] bool is_right(const Slot& slot, const Results& results) const;
  void on_reply(Slot& slot, bool right);
  void on_error(const Error& error);
  [[nodiscard]] Bytes file_part(const Slot& slot) const {
    return Bytes(file_).subspan(slot.stamp, size_);
  }

  EventLoop& loop_;
  Client& client_;
  Op op_;
  std::optional<Procedure> other_null_;
  std::size_t size_;
  std::function<TimePoint()> clock_;
  std::vector<std::byte> file_;
  std::vector<std::byte> buffers_;
  std::array<Registration, 2> registrations_;
  std::vector<Slot> slots_;

  Run limits_;
  LoadResult result_;
  TimePoint start_;
  std::uint64_t issued_ = 0;
  std::uint64_t stamps_ = 0;
  std::uint32_t in_flight_ = 0;
};

}  // namespace rdmarpc::cli
