#pragma once

#include <map>

#include "transport/context.h"
#include "transport/verbs/handles.h"

namespace rdmarpc::verbs {

/// A registration counts as pinned for as long as it lives.
struct RegionDeleter {
  void operator()(ibv_mr* region) const noexcept { ibv_dereg_mr(region); }
  transport::PinnedMemory::Share pinned;
};
using OwnRegion = std::unique_ptr<ibv_mr, RegionDeleter>;
using Region = std::shared_ptr<ibv_mr>;

class Registrations;

/// One loop's Registrations on one device. Each pins and counts the same range anew.
class RegistrationGroup {
 public:
  /// Unpins the ranges that have left their map.
  void purge();

 private:
  friend class Registrations;
  transport::List<Registrations> members_;
  std::map<std::uint64_t, std::uint32_t> keepers_;  ///< Of each range, by its id.
};

/// Registers memory in one protection domain: each range of a MemoryMap once, and anything else for
/// as long as its Region is held.
class Registrations : public transport::ListHook<> {
 public:
  using Use = transport::PinnedMemory::Use;

  struct Options {
    unsigned access = 0;  ///< Added to every registration that keep() and find() make.
    bool relaxed_ordering = false;
    /// The most members of the group that may keep one range.
    std::uint32_t most_keepers = UINT32_MAX;
  };

  /// The members of `group` all have the same map.
  Registrations(transport::Context& context, ibv_pd& pd, std::shared_ptr<transport::MemoryMap> map,
                RegistrationGroup& group, Options options);
  Registrations(const Registrations&) = delete;
  Registrations& operator=(const Registrations&) = delete;
  ~Registrations() { drop_all(); }

  /// Fails with kInvalid if the memory is read-only and the access needs to write.
  Result<OwnRegion> register_once(Bytes memory, unsigned access, Use use = Use::kTransfer);
  /// The lasting registration of the range that holds `memory`. Null if none may be made.
  Region keep(Bytes memory);
  /// That, or one of `memory` alone. Read-only memory is registered for local reading if
  /// `read_only_ok`.
  Result<Region> find(Bytes memory, bool read_only_ok);
  /// Whether find() would need no registration.
  [[nodiscard]] bool has(Bytes memory) { return kept(memory) != nullptr; }
  void purge();
  /// Regions that are in use stay registered until they are let go.
  void drop_all();

 private:
  struct Kept {
    transport::MemoryMap::Range range;
    Region region;
  };

  const Region* kept(Bytes memory);
  Result<Region> register_shared(Bytes memory, unsigned access, Use use);
  template <typename Predicate>
  void drop_if(Predicate is_unwanted);

  transport::Context& context_;
  ibv_pd& pd_;
  std::shared_ptr<transport::MemoryMap> map_;
  RegistrationGroup& group_;
  Options options_;
  std::uint64_t generation_ = 0;
  std::multimap<std::uintptr_t, Kept, std::greater<>> kept_;
};

}  // namespace rdmarpc::verbs
