#include "transport/verbs/device.h"

namespace rdmarpc::verbs {
namespace {

/// Devices can be renamed, so they are known by their vendor.
Family family_of(std::uint32_t vendor) {
  switch (vendor) {
    case 0x14e4:
      return Family::kBnxt;
    case 0x1425:
      return Family::kCxgb4;
    case 0x1ded:
      return Family::kErdma;
    case 0x8086:
      return Family::kIrdma;
    case 0xffffff:
      return Family::kRxe;
    case 0x626d74:
      return Family::kSiw;
    default:
      return Family::kOther;
  }
}

}  // namespace

Result<Device> Device::query(ibv_context& verbs) {
  Device device{.name = ibv_get_device_name(verbs.device),
                .is_iwarp = verbs.device->transport_type == IBV_TRANSPORT_IWARP};
  errno = ibv_query_device(&verbs, &device.limits);
  if (errno != 0) return failure(ErrorKind::kUnreachable, "query " + device.name);
  const ProtectionDomain pd(ibv_alloc_pd(&verbs));
  if (!pd) return failure(ErrorKind::kNoResources, "allocate a protection domain");

  const unsigned flags = device.limits.device_cap_flags;
  device.family = family_of(device.limits.vendor_id);
  // bnxt_re advertises both features. Its library has no windows, and only lately the other.
  device.has_windows =
      (flags & (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B)) != 0 &&
      Window(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_2)) != nullptr;
  device.sends_invalidate = (flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0 &&
                            (!device.is(Family::kBnxt) || device.has_windows);
  return device;
}

}  // namespace rdmarpc::verbs
