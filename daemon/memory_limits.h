// Keeps the daemon inside the limits that it runs under: ulimit -v and -d, and its cgroup's.
#pragma once

#include "config/config.h"

namespace rdmarpc {

/// Makes threads cheap in address space. For the start of main(), before there are any.
void bound_thread_memory();

/// What the daemon takes, which may be less than its configuration allows.
struct MemoryPlan {
  std::uint64_t budget_bytes = 0;
  std::uint32_t workers = 0;
};

/// Lowers each part of `wanted` that would not fit, and logs that.
MemoryPlan fit_to_limits(MemoryPlan wanted, std::uint32_t threads);

/// The limit on pinned memory for a configuration that gives none.
std::uint64_t default_pinned_bytes(std::uint64_t budget_bytes);
/// Logs what the limit leaves for rdma:// connections, and warns if it is too low.
void explain_pinned_limit(const config::Config& config);

}  // namespace rdmarpc
