// These are raw system calls, because glibc's and libcap's wrappers are for whole processes.
#include "nfs/fs/posix/identity.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>
#include <optional>

#include "nfs/fs/posix/failure.h"

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::uint64_t bit(int capability) { return std::uint64_t{1} << capability; }

constexpr std::uint64_t kSwitching = bit(CAP_SETUID) | bit(CAP_SETGID);
constexpr std::uint64_t kPassing = bit(CAP_DAC_OVERRIDE) | bit(CAP_DAC_READ_SEARCH);
/// CAP_SYS_RESOURCE lifts quotas, and setfsuid() alone would leave it in force.
constexpr std::uint64_t kRoot = kPassing | bit(CAP_CHOWN) | bit(CAP_FOWNER) | bit(CAP_FSETID) |
                                bit(CAP_MKNOD) | bit(CAP_SYS_RESOURCE);
constexpr auto kNoId = static_cast<std::uint32_t>(-1);

class ThreadCredentials {
 public:
  ThreadCredentials() { syscall(SYS_capget, &header_, sets_.data()); }

  [[nodiscard]] std::uint64_t effective() const {
    return sets_[0].effective | std::uint64_t{sets_[1].effective} << 32;
  }
  [[nodiscard]] std::uint64_t permitted() const {
    return sets_[0].permitted | std::uint64_t{sets_[1].permitted} << 32;
  }
  /// Those that the process lacks are left out.
  void set_effective(std::uint64_t wanted, bool even_if_unchanged = false) {
    const std::uint64_t before = effective();
    sets_[0].effective = sets_[0].permitted & static_cast<std::uint32_t>(wanted);
    sets_[1].effective = sets_[1].permitted & static_cast<std::uint32_t>(wanted >> 32);
    if (effective() == before && !even_if_unchanged) return;
    // Going on with more rights than were meant is worse than stopping.
    if (syscall(SYS_capset, &header_, sets_.data()) != 0) std::abort();
  }

  bool switch_to(const Identity& identity) {
    if (current_ == identity) return true;
    current_.reset();
    set_effective(kSwitching);
    const bool has_groups =
        syscall(SYS_setgroups, identity.groups.size(), identity.groups.data()) == 0;
    setfsgid(identity.gid);
    setfsuid(identity.uid);  // To or from 0, this changes the capabilities too.
    set_effective(kSwitching | (identity.uid == 0 ? kRoot : 0), true);
    // Those two report no error, but an id that cannot be set returns the current one.
    if (has_groups && static_cast<std::uint32_t>(setfsgid(kNoId)) == identity.gid &&
        static_cast<std::uint32_t>(setfsuid(kNoId)) == identity.uid) {
      current_ = identity;
    }
    return current_.has_value();
  }
  [[nodiscard]] std::uint32_t uid() const { return current_ ? current_->uid : own_uid_; }

 private:
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets_{};
  std::optional<Identity> current_;
  std::uint32_t own_uid_ = geteuid();
};

ThreadCredentials& credentials() {
  thread_local ThreadCredentials of_this_thread;
  return of_this_thread;
}

}  // namespace

bool can_switch_users() {
  static const bool kCan =
      std::async(std::launch::async, [] {
        return credentials().switch_to({.uid = geteuid() + 1, .gid = getegid() + 1});
      }).get();
  return kCan;
}

bool can_pass_permissions() {
  return (ThreadCredentials().permitted() & bit(CAP_DAC_OVERRIDE)) != 0;
}

void act_as(const Identity& identity) {
  if (!can_switch_users()) return credentials().set_effective(0);
  require(credentials().switch_to(identity), EACCES);
}

std::uint32_t acting_uid() { return credentials().uid(); }

Elevated::Elevated() : before_(credentials().effective()) {
  credentials().set_effective(before_ | kPassing);
}

Elevated::~Elevated() {
  const int error = errno;
  credentials().set_effective(before_);
  errno = error;
}

}  // namespace rdmarpc::nfs::posix
