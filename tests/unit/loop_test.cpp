// The event loop and the buffer pool.
#include <poll.h>

#include <thread>

#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

using namespace transport;

TEST_CASE("Timers fire in the order of their times, and not once stopped") {
  World world;
  std::string order;
  Timer a(*world.context().loop, [&] { order += 'a'; });
  Timer b(*world.context().loop, [&] { order += 'b'; });
  Timer c(*world.context().loop, [&] { order += 'c'; });
  a.start(3ms);
  b.start(1ms);
  c.start(2ms);
  c.stop();
  world.run_for(2ms);
  CHECK(order == "b");
  world.run_for(1ms);
  CHECK(order == "ba");
}

TEST_CASE("A job from another thread is not lost as the loop falls asleep") {
  World world("iwarp");
  Loop& loop = *world.context().loop;
  loop.set_poll_time(std::chrono::microseconds(GENERATE(0, 5)));
  constexpr int kJobs = 5000;
  std::atomic<int> done = 0;
  const std::jthread poster([&] {
    for (int i = 0; i < kJobs; ++i) {
      loop.post([&] { ++done; });
      while (done == i) std::this_thread::yield();
    }
  });
  while (done < kJobs) loop.turn(kForever);
  CHECK(done == kJobs);
}

TEST_CASE("The descriptor is readable exactly while there is work") {
  World world("iwarp");
  pollfd entry{.fd = world.loop().descriptor(), .events = POLLIN, .revents = 0};
  world.loop().progress();
  CHECK(poll(&entry, 1, 0) == 0);
  int runs = 0;
  Task task(*world.context().loop, [&] { ++runs; });
  task.schedule();
  task.schedule();
  CHECK(poll(&entry, 1, 0) == 1);
  world.loop().progress();
  CHECK(runs == 1);
  CHECK(poll(&entry, 1, 0) == 0);
}

TEST_CASE("Buffers do not overlap, are reused, and may outlive their pool's owner") {
  std::vector<Buffer> buffers;
  {
    World world;
    BufferPool& pool = *world.context().pool;
    for (const std::size_t size :
         {0, 1, 256, 257, 4096, 32768, 40960, 40961, 1 << 20, (1 << 20) + 8193}) {
      for (int i = 0; i < 3; ++i) {
        buffers.push_back(pool.take(size));
        copy_bytes(noise(size, to_u32(buffers.size())), buffers.back().bytes());
      }
    }
    std::ignore = pool.take(1 << 20);
    const std::size_t mapped = pool.mapped_bytes();
    for (int i = 0; i < 100; ++i) std::jthread([buffer = pool.take(1 << 20)] {});
    CHECK(pool.mapped_bytes() == mapped);
  }
  for (std::uint32_t i = 0; i < buffers.size(); ++i) {
    CHECK(Data(buffers[i].bytes()) == noise(buffers[i].bytes().size(), i + 1));
  }
}

}  // namespace
}  // namespace rdmarpc::test
