#include "daemon/memory_limits.h"

#include <malloc.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "daemon/cgroup.h"
#include "daemon/listener_sizes.h"
#include "proto/bytes.h"

namespace rdmarpc {
namespace {

constexpr std::uint64_t kUnlimited = UINT64_MAX;
/// No code of the daemon recurses deeply. The default is 8 MiB, which 256 workers make 2 GiB.
constexpr std::size_t kStackBytes = 512 * kKiB;
/// What a worker touches of its stack, with the kernel's memory for it.
constexpr std::uint64_t kResidentWorkerBytes = 64 * kKiB;
/// The program, its libraries and its other threads.
constexpr std::uint64_t kFixedBytes = 64 * kMiB;
constexpr std::uint64_t kLeastWorkers = 8;

std::uint64_t address_limit() {
  rlimit space{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
  return std::min(space.rlim_cur, data.rlim_cur);
}

std::uint64_t cgroup_limit() {
  std::uint64_t limit = kUnlimited;
  for (const std::filesystem::path& folder : cgroup_folders("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      std::ifstream file(folder / name);
      if (std::uint64_t bytes = 0; file >> bytes) limit = std::min(limit, bytes);
    }
  }
  return limit;
}

/// Workers get at most a quarter of `limit`. Buffers come in powers of two and spare ones are kept,
/// so the budget gets two fifths of what is left.
MemoryPlan fit(MemoryPlan plan, std::uint32_t threads, std::uint64_t limit,
               std::uint64_t worker_bytes) {
  const std::uint64_t most_workers = std::max(limit / 4 / worker_bytes, kLeastWorkers);
  plan.workers = to_u32(std::min<std::uint64_t>(plan.workers, most_workers));
  const std::uint64_t taken = kFixedBytes + worker_bytes * plan.workers;
  const std::uint64_t most_budget = (limit - std::min(limit, taken)) / 5 * 2 / kMiB * kMiB;
  plan.budget_bytes =
      std::min(plan.budget_bytes, std::max(most_budget, threads * config::kLeastMemoryBytes));
  return plan;
}

}  // namespace

void bound_thread_memory() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  // Each further arena of malloc reserves 64 MiB of addresses, and there can be eight for each
  // core.
  if (address_limit() != kUnlimited) mallopt(M_ARENA_MAX, 1);  // NOLINT(*-mt-unsafe)
}

MemoryPlan fit_to_limits(MemoryPlan wanted, std::uint32_t threads) {
  const std::uint64_t addresses = address_limit();
  const std::uint64_t resident = cgroup_limit();
  const MemoryPlan plan =
      fit(fit(wanted, threads, addresses, kStackBytes), threads, resident, kResidentWorkerBytes);
  if (plan.budget_bytes < wanted.budget_bytes || plan.workers < wanted.workers) {
    spdlog::warn(
        "{} limits the daemon to {} MiB, so it uses {} MiB for limits.memory, and {} workers",
        resident < addresses ? "its cgroup" : "ulimit", std::min(addresses, resident) / kMiB,
        plan.budget_bytes / kMiB, plan.workers);
  }
  return plan;
}

std::uint64_t default_pinned_bytes(std::uint64_t budget_bytes) {
  const auto machine = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
  // A quarter of the limit is for the buffers that stay registered.
  return std::max(std::min(machine, cgroup_limit()) / 2 / kMiB * kMiB, 4 * budget_bytes);
}

void explain_pinned_limit(const config::Config& config) {
  std::uint64_t receives = 0;
  for (const ListenerSizes& sizes : listener_sizes(config)) {
    if (sizes.pins_memory) receives = std::max(receives, sizes.credits * sizes.inline_bytes);
  }
  if (receives == 0) return;
  const std::uint64_t for_connections = config.pinned_bytes / 2;
  spdlog::log(receives >= for_connections ? spdlog::level::warn : spdlog::level::info,
              "limits.pinned_memory: rdma:// connections may pin {} MiB in all, and each takes {} "
              "KiB of Receives and its queues",
              for_connections / kMiB, receives / kKiB);
  if (config.pinned_bytes < 4 * config.memory_bytes) {
    spdlog::warn(
        "limits.pinned_memory is below four times limits.memory, so a busy connection may be "
        "closed for lack of it");
  }
}

}  // namespace rdmarpc
