#pragma once

#include "transport/loop/loop.h"

namespace rdmarpc::transport {

/// Makes `loop` spin for `poll_time` after each event before it sleeps. That saves the wake-up of a
/// thread, which is most of a small call's time. With a time of 0, the loop never spins.
void spin_before_sleeping(Loop& loop, Duration poll_time);

}  // namespace rdmarpc::transport
