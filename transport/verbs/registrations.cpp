#include "transport/verbs/registrations.h"

#include <fmt/core.h>
#include <sys/resource.h>

namespace rdmarpc::verbs {
namespace {

Error registration_error(std::size_t size) {
  const int cause = errno;
  Error error = failure(cause == EFAULT ? ErrorKind::kInvalid : ErrorKind::kNoResources,
                        fmt::format("register {} bytes with the RDMA device", size));
  rlimit limit{};
  if ((cause == ENOMEM || cause == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    error.message += fmt::format(
        "; locked memory is limited to {} bytes in all: raise 'ulimit -l', or LimitMEMLOCK= in a "
        "systemd unit",
        limit.rlim_cur);
  }
  return error;
}

}  // namespace

Result<OwnRegion> Registrations::register_once(Bytes memory, unsigned access) {
  ++counters_.registrations;
  // The parentheses avoid a macro of the same name, which only serves optional access flags.
  // NOLINTNEXTLINE(readability-redundant-parentheses)
  ibv_mr* const region = (ibv_reg_mr)(&pd_, const_cast<std::byte*>(memory.data()), memory.size(),
                                      static_cast<int>(access));
  if (region == nullptr) return registration_error(memory.size());
  return OwnRegion(region);
}

Result<Region> Registrations::register_shared(Bytes memory, unsigned access) {
  Result<OwnRegion> region = register_once(memory, access);
  if (!region) return region.error();
  return Region(*std::move(region));
}

const Region* Registrations::cached(Bytes memory) {
  purge();
  const auto nearest = cache_.lower_bound(transport::address_of(memory));
  const bool hit =
      nearest != cache_.end() && transport::encloses(nearest->second.range.memory, memory);
  return hit ? &nearest->second.region : nullptr;
}

Result<Region> Registrations::find(Bytes memory, bool read_only_ok) {
  if (const Region* const region = cached(memory)) return *region;
  if (const auto range = map_->find(memory)) {
    for (const auto& [start, entry] : cache_) {
      if (entry.range.id == range->id) return entry.region;  // It overlaps the nearest one.
    }
    Result<Region> region = register_shared(range->memory, access_ | IBV_ACCESS_LOCAL_WRITE);
    if (region) {
      cache_.emplace(transport::address_of(range->memory), Cached{*range, *region});
      return region;
    }
    // The limit on locked memory may still allow the part that is needed now.
  }
  Result<Region> region = register_shared(memory, access_ | IBV_ACCESS_LOCAL_WRITE);
  if (region || !read_only_ok || region.error().kind != ErrorKind::kInvalid) return region;
  return register_shared(memory, 0);
}

void Registrations::purge() {
  const std::uint64_t generation = map_->generation();
  if (std::exchange(generation_, generation) == generation) return;
  std::erase_if(cache_, [&](const auto& entry) { return !map_->contains(entry.second.range.id); });
}

}  // namespace rdmarpc::verbs
