// Joins two threads through shared memory, so that the engines can be measured alone. It carries
// one connection, and only small Sends. Both loops must never sleep.
#pragma once

#include "transport/provider.h"

namespace rdmarpc::bench {

struct Rings;

std::shared_ptr<Rings> make_rings();
/// One end listens, and then the other connects.
std::unique_ptr<transport::Provider> make_memory_provider(transport::Context& context,
                                                          std::shared_ptr<Rings> rings);

}  // namespace rdmarpc::bench
