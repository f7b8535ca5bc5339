#pragma once

#include <memory>
#include <random>

#include <rdmarpc/counters.h>

#include "transport/loop/loop.h"
#include "transport/memory/buffer_pool.h"
#include "transport/memory/memory_map.h"
#include "transport/memory/pinned_memory.h"

namespace rdmarpc::transport {

/// What the connections of one thread share. A simulator gives it a virtual clock and a seed.
struct Context {
  explicit Context(std::shared_ptr<VirtualClock> clock = nullptr,
                   std::uint32_t seed = std::random_device()(),
                   std::shared_ptr<MemoryMap> map = std::make_shared<MemoryMap>())
      : loop(std::make_shared<Loop>(std::move(clock))), memory(std::move(map)), random(seed) {}

  std::shared_ptr<Loop> loop;
  std::shared_ptr<MemoryMap> memory;
  std::shared_ptr<BufferPool> pool = std::make_shared<BufferPool>(loop, memory);
  std::shared_ptr<PinnedMemory> pinned = std::make_shared<PinnedMemory>();
  std::mt19937 random;
  TransportCounters counters;
};

inline void add_counters(TransportCounters& totals, const TransportCounters& part) {
  using Counters = TransportCounters;
  for (const auto count :
       {&Counters::sends, &Counters::writes, &Counters::reads, &Counters::posts,
        &Counters::registrations, &Counters::placed_bytes, &Counters::copied_bytes}) {
    totals.*count += part.*count;
  }
}

}  // namespace rdmarpc::transport
