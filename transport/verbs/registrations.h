#pragma once

#include <map>

#include "transport/context.h"
#include "transport/verbs/handles.h"

namespace rdmarpc::verbs {

/// Registers memory in one protection domain: each range of a MemoryMap once, and anything else for
/// as long as its Region is held.
class Registrations {
 public:
  /// `access` is added to every registration that find() makes.
  Registrations(ibv_pd& pd, std::shared_ptr<transport::MemoryMap> map, unsigned access,
                TransportCounters& counters)
      : pd_(pd), map_(std::move(map)), access_(access), counters_(counters) {}

  /// Fails with kInvalid if the memory is read-only and the access needs to write.
  Result<OwnRegion> register_once(Bytes memory, unsigned access);
  /// Read-only memory is registered for local reading alone if `read_only_ok`.
  Result<Region> find(Bytes memory, bool read_only_ok);
  /// Whether find() would need no registration.
  [[nodiscard]] bool has(Bytes memory) { return cached(memory) != nullptr; }
  /// Unpins the ranges that have left the map.
  void purge();

 private:
  struct Cached {
    transport::MemoryMap::Range range;
    Region region;
  };

  const Region* cached(Bytes memory);
  Result<Region> register_shared(Bytes memory, unsigned access);

  ibv_pd& pd_;
  std::shared_ptr<transport::MemoryMap> map_;
  unsigned access_;
  TransportCounters& counters_;
  std::uint64_t generation_ = 0;
  std::multimap<std::uintptr_t, Cached, std::greater<>> cache_;
};

}  // namespace rdmarpc::verbs
