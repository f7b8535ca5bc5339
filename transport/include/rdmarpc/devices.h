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
};

/// Opens each device that rdma-core can see. For any thread.
RDMARPC_API std::vector<DeviceInfo> list_devices();

}  // namespace rdmarpc
