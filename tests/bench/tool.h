// What the benchmark's programs share. Each prints one JSON object.
#pragma once

#include <fmt/core.h>
#include <sched.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <vector>

namespace rdmarpc::bench {

using Clock = std::chrono::steady_clock;
using Arguments = std::vector<std::string>;

/// Every server runs on the first of these, and every client on the second.
enum class Core : std::uint8_t { kServer, kClient };

inline void pin(Core core) {
  cpu_set_t set{};
  CPU_SET(static_cast<int>(core), &set);
  sched_setaffinity(0, sizeof set, &set);
}

inline void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline int run_tool(int argc, char** argv, void (*body)(const Arguments&)) try {
  body({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

}  // namespace rdmarpc::bench
