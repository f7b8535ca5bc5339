#pragma once

#include <boost/container/small_vector.hpp>

#include <rdmarpc/nfs_server.h>

#include "nfs/server/exports/name_service.h"

namespace rdmarpc::nfs::server {

/// Whom a call acts as. The credentials point into it, so it cannot move.
class ActingUser {
 public:
  ActingUser() = default;
  ActingUser(const ActingUser&) = delete;
  ActingUser& operator=(const ActingUser&) = delete;

  /// Nothing if the user's groups cannot be looked up now.
  std::optional<Credentials> identify(const Request& request, const ExportRules& rules,
                                      NameService& names, bool may_wait) {
    const AuthSys* const claimed = request.auth_sys();
    if (claimed == nullptr || rules.squash == Squash::kAll) {
      return Credentials{rules.anonymous_uid, rules.anonymous_gid};
    }
    const auto squashed = [&](std::uint32_t id, std::uint32_t anonymous) {
      return id == UINT32_MAX || (id == 0 && rules.squash == Squash::kRoot) ? anonymous : id;
    };
    const std::uint32_t uid = squashed(claimed->uid, rules.anonymous_uid);
    std::optional<Groups> managed;
    if (rules.manage_gids) {
      // A squashed root must not get the groups of this host's root.
      managed = names.groups_of(uid, may_wait);
      if (!managed) return std::nullopt;
    }
    groups_.clear();
    for (const std::uint32_t group : managed ? **managed : claimed->gids) {
      groups_.push_back(squashed(group, rules.anonymous_gid));
    }
    return Credentials{
        uid, squashed(claimed->gid, rules.anonymous_gid), {groups_.data(), groups_.size()}};
  }

 private:
  boost::container::small_vector<std::uint32_t, 16> groups_;
};

}  // namespace rdmarpc::nfs::server
