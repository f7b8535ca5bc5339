#pragma once

#include "transport/loop/descriptor.h"

namespace rdmarpc {

/// Waits for SIGHUP, which all threads must block, or for a change in this host's mounts.
class HostEvents {
 public:
  /// Throws std::system_error.
  HostEvents();

  /// True for SIGHUP. If it `ticks`, it returns after a second at the latest.
  [[nodiscard]] bool wait(bool ticks) const;

 private:
  transport::Descriptor hang_ups_;
  transport::Descriptor mounts_;  ///< Empty without /proc, which exports need anyway.
};

}  // namespace rdmarpc
