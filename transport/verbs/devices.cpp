#include <rdmarpc/devices.h>

#include "transport/verbs/domain.h"

namespace rdmarpc {
namespace {

Result<> describe_device(ibv_device& device, DeviceInfo& info) {
  const std::unique_ptr<ibv_context, verbs::Deleter<ibv_close_device>> opened(
      ibv_open_device(&device));
  if (!opened) return verbs::failure(ErrorKind::kUnreachable, "open it");
  transport::Context context;
  const Result<std::shared_ptr<verbs::Domain>> domain = verbs::Domain::open(context, *opened);
  if (!domain) return domain.error();
  info.has_memory_windows = (*domain)->device().has_windows;
  for (std::uint32_t number = 1; number <= (*domain)->device().limits.phys_port_cnt; ++number) {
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

}  // namespace rdmarpc
