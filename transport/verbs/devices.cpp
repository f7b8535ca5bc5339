#include <rdmarpc/devices.h>

#include <fstream>
#include <span>

#include "transport/socket_address.h"
#include "transport/verbs/cm_events.h"
#include "transport/verbs/device.h"

namespace rdmarpc {
namespace {

Result<> describe_device(ibv_device& device, DeviceInfo& info) {
  const verbs::DeviceContext opened(ibv_open_device(&device));
  if (!opened) return verbs::failure(ErrorKind::kUnreachable, "open it");
  const Result<verbs::Device> facts = verbs::Device::query(*opened);
  if (!facts) return facts.error();
  info.has_memory_windows = facts->has_windows;
  info.firmware = facts->limits.fw_ver;
  std::ifstream(std::string(device.ibdev_path) + "/device/local_cpulist") >> info.local_cpus;
  for (std::uint32_t number = 1; number <= facts->limits.phys_port_cnt; ++number) {
    ibv_port_attr port{};
    errno = ibv_query_port(opened.get(), static_cast<std::uint8_t>(number), &port);
    if (errno != 0) return verbs::failure(ErrorKind::kUnreachable, "query its ports");
    info.ports.push_back({number, port.state == IBV_PORT_ACTIVE,
                          port.link_layer == IBV_LINK_LAYER_ETHERNET,
                          ibv_port_state_str(port.state)});
  }
  return {};
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  int count = 0;
  const std::unique_ptr<ibv_device*, verbs::Deleter<ibv_free_device_list>> list(
      ibv_get_device_list(&count));
  std::vector<DeviceInfo> all;
  for (ibv_device* const device :
       std::span(list.get(), list ? static_cast<std::size_t>(count) : 0)) {
    DeviceInfo& info = all.emplace_back(DeviceInfo{.name = ibv_get_device_name(device)});
    if (const Result<> described = describe_device(*device, info); !described)
      info.problem = described.error().message;
  }
  return all;
}

std::vector<DeviceInfo> devices_serving(const std::string& host) {
  Result<std::vector<transport::SocketAddress>> addresses = transport::resolve(host, 0);
  const Result<verbs::EventChannel> channel = verbs::open_event_channel();
  if (!addresses || !channel) return {};
  const Result<verbs::CmId> id = verbs::create_id(**channel);
  if (!id || rdma_bind_addr(id->get(), addresses->front().get()) != 0) return {};
  std::vector<DeviceInfo> devices = list_devices();
  if (const ibv_context* const bound = (*id)->verbs) {
    const std::string name = ibv_get_device_name(bound->device);
    std::erase_if(devices, [&](const DeviceInfo& each) { return each.name != name; });
  }
  return devices;
}

bool fork_is_safe() { return ibv_is_fork_initialized() != IBV_FORK_DISABLED; }

}  // namespace rdmarpc
