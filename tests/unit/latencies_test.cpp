#include "cli/latencies.h"

#include "tests/support/catch.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("Percentiles are exact in any order of asking, and after more times are added") {
  cli::Latencies latencies;
  const auto add_shuffled = [&](int first) {
    for (int i = 0; i < 1024; ++i) latencies.add(std::chrono::microseconds(first + i * 389 % 1024));
  };
  add_shuffled(1025);
  for (const int rank : {512, 1000, 1000, 1024, 1, 768, 256}) {
    CHECK(latencies.percentile_us(rank / 1024.0) == 1024 + rank);
  }
  add_shuffled(1);
  for (const int rank : {1024, 2047, 3}) CHECK(latencies.percentile_us(rank / 2048.0) == rank);
}

}  // namespace
}  // namespace rdmarpc::test
