#pragma once

#include "config/config.h"

namespace rdmarpc {

/// The cores that this process may use, by its affinity and its cgroup's quota.
std::uint32_t usable_cores();

/// How many loops the daemon has. `config` has its final memory and workers. Whatever starts with
/// one loop must also work with the default.
std::uint32_t thread_count(const config::Config& config, std::uint32_t cores);

}  // namespace rdmarpc
