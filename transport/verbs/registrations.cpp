#include "transport/verbs/registrations.h"

#include <fmt/core.h>

#include "transport/verbs/causes.h"

namespace rdmarpc::verbs {

void RegistrationGroup::purge() {
  for (Registrations& member : members_) member.purge();
}

Registrations::Registrations(transport::Context& context, ibv_pd& pd,
                             std::shared_ptr<transport::MemoryMap> map, RegistrationGroup& group,
                             Options options)
    : context_(context), pd_(pd), map_(std::move(map)), group_(group), options_(options) {
  group_.members_.push_back(*this);
}

Result<OwnRegion> Registrations::register_once(Bytes memory, unsigned access, Use use) {
  Result<transport::PinnedMemory::Share> pinned =
      context_.pinned->take(transport::page_span(memory), use);
  if (!pinned) return pinned.error();
  ++context_.counters.registrations;
  // Safe, since we look at no byte before its completion, and no two Writes have the same target.
  if (options_.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
  ibv_mr* const region = ibv_reg_mr_iova2(&pd_, const_cast<std::byte*>(memory.data()),
                                          memory.size(), transport::address_of(memory), access);
  if (region == nullptr) {
    return pinning_failure(fmt::format("register {} bytes with the RDMA device", memory.size()));
  }
  return OwnRegion(region, {*std::move(pinned)});
}

Result<Region> Registrations::register_shared(Bytes memory, unsigned access, Use use) {
  Result<OwnRegion> region = register_once(memory, access, use);
  if (!region) return region.error();
  return Region(*std::move(region));
}

const Region* Registrations::kept(Bytes memory) {
  purge();  // The adapter may not have heard yet, and the address may already mean other pages.
  const auto nearest = kept_.lower_bound(transport::address_of(memory));
  const bool hit =
      nearest != kept_.end() && transport::encloses(nearest->second.range.memory, memory);
  return hit ? &nearest->second.region : nullptr;
}

Region Registrations::keep(Bytes memory) {
  if (const Region* const region = kept(memory)) return *region;
  const std::optional<transport::MemoryMap::Range> range = map_->find(memory);
  if (!range) return nullptr;
  for (const auto& [start, entry] : kept_) {
    if (entry.range.id == range->id) return entry.region;  // It overlaps the nearest one.
  }
  const auto keepers = group_.keepers_.find(range->id);
  if (keepers != group_.keepers_.end() && keepers->second >= options_.most_keepers) return nullptr;
  const Result<Region> region =
      register_shared(range->memory, options_.access | IBV_ACCESS_LOCAL_WRITE, Use::kKept);
  if (!region) return nullptr;
  std::uint32_t& count = group_.keepers_[range->id];
  kept_.emplace(transport::address_of(range->memory), Kept{*range, *region});
  ++count;
  return *region;
}

Result<Region> Registrations::find(Bytes memory, bool read_only_ok) {
  if (Region region = keep(memory)) return region;
  // A limit that the whole range is beyond may still allow the part that is needed now.
  Result<Region> region =
      register_shared(memory, options_.access | IBV_ACCESS_LOCAL_WRITE, Use::kTransfer);
  if (region || !read_only_ok || region.error().kind != ErrorKind::kInvalid) return region;
  return register_shared(memory, 0, Use::kTransfer);
}

template <typename Predicate>
void Registrations::drop_if(Predicate is_unwanted) {
  std::erase_if(kept_, [&](const auto& entry) {
    const std::uint64_t id = entry.second.range.id;
    if (!is_unwanted(id)) return false;
    if (--group_.keepers_.at(id) == 0) group_.keepers_.erase(id);
    return true;
  });
}

void Registrations::purge() {
  const std::uint64_t generation = map_->generation();
  if (std::exchange(generation_, generation) == generation) return;
  drop_if([&](std::uint64_t id) { return !map_->contains(id); });
}

void Registrations::drop_all() {
  drop_if([](std::uint64_t /*id*/) { return true; });
}

}  // namespace rdmarpc::verbs
