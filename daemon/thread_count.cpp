#include "daemon/thread_count.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "daemon/cgroup.h"
#include "daemon/listener_sizes.h"
#include "proto/bytes.h"

namespace rdmarpc {
namespace {

constexpr std::uint64_t kMostByDefault = 8;
/// A loop takes 3, and connections and files need the rest.
constexpr std::uint64_t kDescriptorsPerLoop = 64;
/// What a call takes beside its message, rounded up.
constexpr std::uint64_t kCallBytes = 2 * kKiB;

/// An eighth of a loop's part of the memory is for inline calls, and must hold a full window.
std::uint64_t bytes_per_loop(const config::Config& config) {
  std::uint64_t bytes =
      std::max(64 * kMiB, (config.inline_bytes + kCallBytes) * config.credits * 8);
  for (const ListenerSizes& sizes : listener_sizes(config)) {
    bytes = std::max(bytes, (sizes.inline_bytes + kCallBytes) * sizes.credits * 8);
  }
  return bytes;
}

}  // namespace

std::uint32_t usable_cores() {
  cpu_set_t allowed{};
  // It fails only beyond 1,024 cores.
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  auto cores = static_cast<std::uint64_t>(is_known ? CPU_COUNT(&allowed) : CPU_SETSIZE);
  for (const std::filesystem::path& folder : cgroup_folders("cpu")) {
    std::ifstream file(folder / "cpu.max");
    if (std::uint64_t quota = 0, period = 0; file >> quota >> period && period > 0) {
      cores = std::min(cores, (quota + period - 1) / period);
    }
  }
  return to_u32(cores);
}

std::uint32_t thread_count(const config::Config& config, std::uint32_t cores) {
  if (config.threads > 0) return config.threads;
  // A polling loop fills its core, and the workers and the kernel need some too.
  if (config.poll_time.count() > 0) cores /= 2;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const auto most =
      std::min<std::uint64_t>({cores, kMostByDefault, config.memory_bytes / bytes_per_loop(config),
                               config.workers / 2, descriptors.rlim_cur / kDescriptorsPerLoop});
  return std::max(to_u32(most), 1U);
}

}  // namespace rdmarpc
