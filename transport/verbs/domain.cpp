#include "transport/verbs/domain.h"

namespace rdmarpc::verbs {
namespace {

// Devices can be renamed, so they are known by their vendor.
constexpr std::uint32_t kSiwVendor = 0x626d74;
constexpr std::uint32_t kRxeVendor = 0xffffff;
constexpr std::uint32_t kBroadcomVendor = 0x14e4;

bool is_iwarp(const ibv_context& verbs) {
  return verbs.device->transport_type == IBV_TRANSPORT_IWARP;
}

}  // namespace

Result<std::shared_ptr<Domain>> Domain::open(transport::Context& context, ibv_context& verbs) {
  Device device{.name = ibv_get_device_name(verbs.device), .is_iwarp = is_iwarp(verbs)};
  errno = ibv_query_device(&verbs, &device.limits);
  if (errno != 0) return failure(ErrorKind::kUnreachable, "query " + device.name);
  ProtectionDomain pd(ibv_alloc_pd(&verbs));
  if (!pd) return failure(ErrorKind::kNoResources, "allocate a protection domain");

  const unsigned flags = device.limits.device_cap_flags;
  device.is_siw = device.limits.vendor_id == kSiwVendor;
  device.is_rxe = device.limits.vendor_id == kRxeVendor;
  // bnxt_re advertises both features, and its user-space library has neither.
  device.has_windows =
      (flags & (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B)) != 0 &&
      Window(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_2)) != nullptr;
  device.sends_invalidate = (flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0 &&
                            (device.limits.vendor_id != kBroadcomVendor || device.has_windows);
  return std::make_shared<Domain>(context, std::move(device), std::move(pd));
}

Domain::Domain(transport::Context& context, Device device, ProtectionDomain pd)
    : device_(std::move(device)),
      pd_(std::move(pd)),
      registrations_(*pd_, context.memory, device_.has_windows ? IBV_ACCESS_MW_BIND : 0,
                     context.counters) {}

/// librdmacm opens a device once, and a child of fork() finds its parent's. The kernel refuses work
/// that the child posts through that one.
Result<> Domains::reopen_device(rdma_cm_id& id) {
  DeviceContext& own = reopened_[id.verbs->device];
  if (!own) own.reset(ibv_open_device(id.verbs->device));
  if (!own) return failure(ErrorKind::kUnreachable, "open the RDMA device again after fork()");
  id.verbs = own.get();
  return {};
}

Result<std::shared_ptr<Domain>> Domains::get(rdma_cm_id& id, bool issues_reads) {
  if (rdmacm_is_inherited()) {
    if (const Result<> reopened = reopen_device(id); !reopened) return reopened.error();
  }
  ibv_context& verbs = *id.verbs;
  if (issues_reads && is_iwarp(verbs)) return Domain::open(context_, verbs);
  if (std::shared_ptr<Domain> known = shared_[&verbs].lock()) return known;
  Result<std::shared_ptr<Domain>> domain = Domain::open(context_, verbs);
  if (domain) shared_[&verbs] = *domain;
  return domain;
}

}  // namespace rdmarpc::verbs
