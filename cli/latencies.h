#pragma once

#include <chrono>
#include <random>
#include <vector>

namespace rdmarpc::cli {

/// Percentiles in bounded memory: exact up to a million calls, and from a uniform sample beyond.
class Latencies {
 public:
  void add(std::chrono::nanoseconds time);
  /// For the results of threads that have done about as much as each other.
  void merge(const Latencies& other);
  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// By nearest rank; 0 if there are none.
  double percentile_us(double fraction);

 private:
  std::vector<std::chrono::nanoseconds> sample_;
  std::uint64_t count_ = 0;
  std::ptrdiff_t split_ = 0;  ///< No time before this index is greater than one from it on.
  std::uint64_t count_at_split_ = 0;
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace rdmarpc::cli
