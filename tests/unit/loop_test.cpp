// The event loop and the buffer pool.
#include <poll.h>
#include <sys/eventfd.h>

#include <thread>

#include "tests/support/world.h"
#include "transport/loop/spinner.h"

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
  transport::spin_before_sleeping(loop, std::chrono::microseconds(GENERATE(0, 5)));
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

/// A descriptor that is always readable.
struct Busy {
  Busy(Loop& loop, Watch::Reader reader) : watch(loop, [](std::uint32_t) {}, std::move(reader)) {
    must(watch.start(ready.get(), EPOLLIN));
  }
  Descriptor ready{eventfd(1, EFD_CLOEXEC)};
  Watch watch;
};

TEST_CASE("Busy sockets do not starve a poller") {
  World world("iwarp");
  Loop& loop = *world.context().loop;
  transport::spin_before_sleeping(loop, 1h);
  const Busy one(loop, [] { return true; });
  const Busy other(loop, [] { return true; });
  loop.turn(kForever);
  int polls = 0;
  Poller poller(loop, [&] { return ++polls > 0; }, [] {});
  poller.start();
  for (int i = 0; i < 100; ++i) loop.turn(kForever);
  CHECK(polls == 100);
}

TEST_CASE("A busy descriptor does not starve the socket that has left epoll") {
  World world("iwarp");
  Loop& loop = *world.context().loop;
  transport::spin_before_sleeping(loop, 1h);
  int reads = 0;
  const Busy socket(loop, [&] { return ++reads > 0; });
  while (reads < 100) loop.turn(kForever);
  const Busy listener(loop, {});
  for (int i = 0; i < 10; ++i) {
    std::this_thread::sleep_for(1ms);  // So that each turn asks epoll.
    loop.turn(kForever);
  }
  CHECK(reads == 110);
}

TEST_CASE("A timer that is started while the loop looks for work ends its wait") {
  World world("iwarp");
  Loop& loop = *world.context().loop;
  transport::spin_before_sleeping(loop, GENERATE(as<Duration>(), 1ns, 1h));
  loop.post([] {});
  loop.turn({});
  std::string fired;
  Timer soon(loop, [&] { fired += "soon"; });
  Timer late(loop, [&] { fired += "late"; });
  late.start(20s);
  bool started = false;
  const auto look = [&] {
    if (!std::exchange(started, true)) soon.start(1ms);
    return false;
  };
  Poller poller(loop, look, [] {});
  poller.start();
  while (fired.empty()) loop.turn(kForever);
  CHECK(fired == "soon");
}

TEST_CASE("The descriptor is readable exactly while there is work") {
  World world("iwarp");
  pollfd entry{.fd = world.loop().descriptor(), .events = POLLIN, .revents = 0};
  world.loop().progress();
  CHECK(poll(&entry, 1, 0) == 0);
  int runs = 0;
  transport::Task task(*world.context().loop, [&] { ++runs; });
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
