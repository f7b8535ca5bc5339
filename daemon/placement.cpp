#include "daemon/placement.h"

#include <fmt/format.h>
#include <rdmarpc/devices.h>
#include <spdlog/spdlog.h>

#include <set>

#include "transport/url.h"

namespace rdmarpc {
namespace {

using config::Cpus;

Cpus allowed_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  Cpus cpus;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET(cpu, &set) != 0;
  return cpus;
}

bool run_only_on(const Cpus& cpus) {
  cpu_set_t set{};
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (cpus[cpu]) CPU_SET(cpu, &set);
  }
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

struct Neighbourhood {
  std::set<std::string> devices;
  Cpus cpus;
};

/// Nothing unless every rdma:// listener has its device, and each of those has a place.
std::optional<Neighbourhood> near_listeners(const config::Config& config) {
  Neighbourhood near;
  for (const std::string& text : config.listen) {
    const transport::Url url = transport::parse_url(text).value();
    if (!url.scheme->needs_device) continue;
    const std::vector<DeviceInfo> devices = devices_serving(url.host);
    if (devices.empty()) return std::nullopt;
    for (const DeviceInfo& device : devices) {
      const std::optional<Cpus> local = config::parse_cpus(device.local_cpus);
      if (!local) return std::nullopt;
      near.devices.insert(device.name);
      near.cpus |= *local;
    }
  }
  return near;
}

void move_near_devices(const config::Config& config) {
  const std::optional<Neighbourhood> near = near_listeners(config);
  if (!near) return;
  const Cpus allowed = allowed_cpus();
  const Cpus chosen = near->cpus & allowed;
  // Loops that were asked for by number should not have to share processors.
  if (chosen == allowed || chosen.count() < std::max(config.threads, 1U)) return;
  if (!run_only_on(chosen)) return;
  spdlog::info("cpus: the {} near {}, of {}; \"all\" would use every one", chosen.count(),
               fmt::join(near->devices, " and "), allowed.count());
}

}  // namespace

void move_to_cpus(const config::Config& config) {
  if (config.cpus == config::kNearCpus) return move_near_devices(config);
  const std::optional<Cpus> listed = config::parse_cpus(config.cpus);
  if (!listed) return;
  if (!run_only_on(*listed)) {
    throw Exception({ErrorKind::kInvalid,
                     fmt::format("cpus: this process may use no processor of {}", config.cpus)});
  }
  if (const std::size_t usable = allowed_cpus().count(); usable < listed->count()) {
    spdlog::warn("cpus: this process may use only {} of {}", usable, config.cpus);
  }
}

}  // namespace rdmarpc
