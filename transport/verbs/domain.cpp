#include "transport/verbs/domain.h"

#include <unistd.h>

namespace rdmarpc::verbs {
namespace {

/// Or pinned memory would grow as connections times slabs.
constexpr std::uint32_t kMostPrivateKeepers = 4;

/// They start from the process's id, so that not every process takes the first vector.
std::uint32_t next_loop_number() {
  static std::atomic<std::uint32_t> loops = 0;
  return static_cast<std::uint32_t>(getpid()) + loops++;
}

}  // namespace

Domain::Domain(transport::Context& context, std::shared_ptr<Adapter> adapter, ProtectionDomain pd,
               bool relaxed_ordering, bool is_private)
    : adapter_(std::move(adapter)),
      pd_(std::move(pd)),
      relaxed_ordering_(relaxed_ordering),
      is_private_(is_private),
      registrations_(context, *pd_, context.memory, adapter_->registrations(),
                     {.access = device().has_windows ? unsigned{IBV_ACCESS_MW_BIND} : 0,
                      .relaxed_ordering = relaxed_ordering,
                      .most_keepers = is_private ? kMostPrivateKeepers : UINT32_MAX}) {}

Result<std::shared_ptr<Adapter>> Domains::adapter_for(ibv_device& device) {
  if (std::shared_ptr<Adapter> known = adapters_[&device].lock()) return known;
  if (!loop_number_) loop_number_ = next_loop_number();
  Result<std::shared_ptr<Adapter>> adapter = Adapter::open(context_, device, *loop_number_, warn_);
  if (adapter) adapters_[&device] = *adapter;
  return adapter;
}

Result<std::shared_ptr<Domain>> Domains::get(
    rdma_cm_id& id, const transport::QueuePairOptions& options,
    const std::optional<transport::SocketAddress>& server) {
  const Result<std::shared_ptr<Adapter>> adapter = adapter_for(*id.verbs->device);
  if (!adapter) return adapter.error();
  const bool is_private = options.ord > 0 && (*adapter)->device().is_iwarp;
  const Kind kind(adapter->get(), server ? server->to_string() : "", options.relaxed_ordering);
  std::erase_if(shared_, [](const auto& each) { return each.second.expired(); });

  std::shared_ptr<Domain> domain = is_private ? nullptr : shared_[kind].lock();
  if (!domain) {
    ProtectionDomain pd(ibv_alloc_pd(&(*adapter)->verbs()));
    if (!pd) return failure(ErrorKind::kNoResources, "allocate a protection domain");
    domain = std::make_shared<Domain>(context_, *adapter, std::move(pd), options.relaxed_ordering,
                                      is_private);
    if (!is_private) shared_[kind] = domain;
  }
  id.verbs = &(*adapter)->verbs();
  return domain;
}

}  // namespace rdmarpc::verbs
