// Whom a thread acts as. The kernel then makes every decision on permissions, ACLs and quotas.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>

#include <rdmarpc/nfs_file_system.h>

namespace rdmarpc::nfs::posix {

/// Credentials that own their groups.
struct Identity {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  boost::container::small_vector<std::uint32_t, 16> groups{};

  friend bool operator==(const Identity&, const Identity&) = default;
};

inline Identity identity_of(const Credentials& caller) {
  return {caller.uid, caller.gid, {caller.groups.begin(), caller.groups.end()}};
}

/// Whether the process has CAP_SETUID and CAP_SETGID, and they work. If not, every caller acts as
/// the daemon's own user.
bool can_switch_users();

/// Whether Elevated does anything.
bool can_pass_permissions();

/// The calling thread takes this identity for its file access, and keeps it until the next call.
/// Only uid 0 keeps capabilities over files.
void act_as(const Identity& identity);
/// The user that the calling thread acts as.
std::uint32_t acting_uid();

/// While it lives, the calling thread passes permission bits, as far as the daemon may.
class Elevated {
 public:
  Elevated();
  Elevated(const Elevated&) = delete;
  Elevated& operator=(const Elevated&) = delete;
  ~Elevated();

 private:
  std::uint64_t before_;
};

}  // namespace rdmarpc::nfs::posix
