#include "cli/latencies.h"

#include <algorithm>
#include <cmath>

namespace rdmarpc::cli {
namespace {

constexpr std::size_t kSampleSize = 1'000'000;

}  // namespace

void Latencies::add(std::chrono::nanoseconds time) {
  if (count_++ == 0) sample_.reserve(kSampleSize);  // Growing would stall the run.
  if (sample_.size() < kSampleSize) return sample_.push_back(time);
  const std::uint64_t index = random_() % count_;
  if (index < kSampleSize) sample_[index] = time;
}

void Latencies::merge(const Latencies& other) {
  sample_.insert(sample_.end(), other.sample_.begin(), other.sample_.end());
  count_ += other.count_;
}

double Latencies::percentile_us(double fraction) {
  if (sample_.empty()) return 0;
  const double rank = std::ceil(fraction * static_cast<double>(sample_.size()));
  const auto nth = sample_.begin() + std::max<std::ptrdiff_t>(std::lround(rank) - 1, 0);
  // A higher percentile of the same sample lies above the last one.
  const bool is_above = count_at_split_ == count_ && nth >= sample_.begin() + split_;
  std::nth_element(sample_.begin() + (is_above ? split_ : 0), nth, sample_.end());
  split_ = nth - sample_.begin();
  count_at_split_ = count_;
  return std::chrono::duration<double, std::micro>(*nth).count();
}

}  // namespace rdmarpc::cli
