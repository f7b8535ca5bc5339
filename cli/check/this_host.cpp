#include "cli/check/this_host.h"

#include <link.h>
#include <rdmarpc/devices.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace rdmarpc::cli {
namespace {

using Json = nlohmann::ordered_json;

/// rdma-core has no call that gives its release, but the names of its files end in it.
std::string loaded_file(std::string_view library) {
  struct Search {
    std::string_view library;
    const char* path = "";
  } search{library};
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*size*/, void* argument) {
        Search& wanted = *static_cast<Search*>(argument);
        if (std::string_view(loaded->dlpi_name).find(wanted.library) != std::string_view::npos)
          wanted.path = loaded->dlpi_name;
        return 0;
      },
      &search);
  std::error_code unknown;
  return std::filesystem::canonical(search.path, unknown).filename();
}

/// A device's name need not say what it is. Empty for a software device.
std::string bus_property(const DeviceInfo& device, const std::string& key) {
  std::ifstream properties("/sys/class/infiniband/" + device.name + "/device/uevent");
  for (std::string line; std::getline(properties, line);) {
    if (line.starts_with(key + '=')) return line.substr(key.size() + 1);
  }
  return {};
}

}  // namespace

Json host_versions() {
  utsname system{};
  uname(&system);
  return {{"rdmarpc", RDMARPC_VERSION},
          {"kernel", system.release},
          {"machine", system.machine},
          {"libibverbs", loaded_file("/libibverbs.so")}};
}

Json host_devices() {
  Json all = Json::array();
  for (const DeviceInfo& device : list_devices()) {
    Json& out = all.emplace_back(Json{{"name", device.name}});
    if (!device.problem.empty()) {
      out["problem"] = device.problem;
      continue;
    }
    out["pci_id"] = bus_property(device, "PCI_ID");
    out["firmware"] = device.firmware;
    out["memory_windows"] = device.has_memory_windows;
    out["ports"] = Json::array();
    for (const DeviceInfo::Port& port : device.ports) {
      out["ports"].push_back({{"number", port.number},
                              {"link_layer", port.ethernet ? "Ethernet" : "InfiniBand"},
                              {"state", port.state}});
    }
  }
  return all;
}

}  // namespace rdmarpc::cli
