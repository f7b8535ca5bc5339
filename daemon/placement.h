#pragma once

#include "config/config.h"

namespace rdmarpc {

/// Moves the process to the processors that `cpus` asks for. Its memory then comes from their NUMA
/// nodes. For the start of main(), since threads inherit this. Throws Exception.
void move_to_cpus(const config::Config& config);

}  // namespace rdmarpc
