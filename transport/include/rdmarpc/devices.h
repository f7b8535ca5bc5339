#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <rdmarpc/export.h>

namespace rdmarpc {

/// A plain value.
struct DeviceInfo {
  struct Port {
    std::uint32_t number = 0;
    bool active = false;
    bool ethernet = false;
    std::string state{};  ///< As libibverbs names it.
  };

  std::string name{};
  std::string problem{};  ///< Why it cannot be used. If this is set, the rest is not.
  bool has_memory_windows = false;
  std::vector<Port> ports{};
  std::string firmware{};
  /// The processors of its NUMA node, as in "0-15,32-47". Empty for a software device.
  std::string local_cpus{};
};

/// Opens each device that rdma-core can see. For any thread.
RDMARPC_API std::vector<DeviceInfo> list_devices();
/// Those that serve one of this host's addresses: all for 0.0.0.0 and ::, and otherwise one or
/// none. Blocks while a name is looked up.
RDMARPC_API std::vector<DeviceInfo> devices_serving(const std::string& host);
/// Whether registered memory stays right when this process calls fork() or system(). It does from
/// Linux 5.13 on; before, only with RDMAV_FORK_SAFE=1 in the environment.
RDMARPC_API bool fork_is_safe();

}  // namespace rdmarpc
