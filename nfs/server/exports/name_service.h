#pragma once

#include <rdmarpc/nfs_exports.h>

#include <memory>

#include "nfs/server/exports/address.h"
#include "nfs/server/exports/lookup_cache.h"

namespace rdmarpc::nfs::server {

using Groups = std::shared_ptr<const std::vector<std::uint32_t>>;

/// What this host's resolver and user database say. Each function returns nothing if they cannot
/// tell now. For any thread that may wait, but where noted.
class NameService {
 public:
  std::optional<bool> matches(const HostPattern& pattern, const sockaddr& peer);
  /// None for a user that is unknown. Unless it `may_wait`, it answers only from memory.
  std::optional<Groups> groups_of(std::uint32_t uid, bool may_wait);
  /// It does not wait.
  void expire() {
    addresses_.expire();
    names_.expire();
    groups_.expire();
  }

 private:
  std::optional<bool> resolves_to(const std::string& name, const sockaddr& peer);
  /// Empty if the address has no name that resolves back to it.
  std::optional<std::string> name_of(const sockaddr& peer);
  std::optional<bool> is_in_netgroup(const std::string& group, const sockaddr& peer);

  LookupCache<std::string, std::vector<Address>> addresses_;
  LookupCache<Address, std::string> names_;
  LookupCache<std::uint32_t, Groups> groups_;
};

}  // namespace rdmarpc::nfs::server
