// What the reader of a report needs to know about the host that made it.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace rdmarpc::cli {

/// Of this program, the kernel, and rdma-core's libraries.
nlohmann::ordered_json host_versions();
nlohmann::ordered_json host_devices();

}  // namespace rdmarpc::cli
