#include "daemon/thread_count.h"

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("The daemon has a loop for each core, as far as its other limits allow") {
  const auto loops = [](std::uint32_t cores, const auto& change) {
    config::Config config;
    config.workers = 256;
    change(config);
    return thread_count(config, cores);
  };
  const auto as_it_is = [](config::Config&) {};
  CHECK(loops(3, as_it_is) == 3);
  CHECK(loops(64, as_it_is) == 8);
  CHECK(loops(1, [](auto& config) { config.threads = 12; }) == 12);
  CHECK(loops(4, [](auto& config) { config.poll_time = std::chrono::microseconds(5); }) == 2);
  CHECK(loops(64, [](auto& config) { config.memory_bytes = 16 << 20; }) == 1);
  CHECK(loops(64, [](auto& config) { config.workers = 4; }) == 2);
  CHECK(loops(64, [](auto& config) { config.inline_bytes = 256 << 10; }) == 1);
  CHECK(loops(64, [](auto& config) { config.credits = 4096; }) == 2);
  CHECK(loops(64, [](auto& config) { config.listen = {"tcp://host:1?credits=4096"}; }) == 2);
  const LowerLimit limit(RLIMIT_NOFILE, 100);
  CHECK(loops(64, as_it_is) == 1);
}

}  // namespace
}  // namespace rdmarpc::test
