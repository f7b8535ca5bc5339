#include "cli/files/kept_attributes.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/files/files.h"

namespace rdmarpc::cli {
namespace {

constexpr std::uint32_t kSameId = UINT32_MAX;

timespec to_timespec(const std::optional<nfs::Time>& time) {
  if (!time) return {0, UTIME_OMIT};
  const auto whole = std::chrono::floor<std::chrono::seconds>(*time);
  return {whole.time_since_epoch().count(), (*time - whole).count()};
}

std::array<timespec, 2> times_of(const nfs::Changes& changes) {
  return {to_timespec(changes.accessed), to_timespec(changes.modified)};
}

bool change(int fd, const nfs::Changes& changes) {
  if (changes.uid || changes.gid)
    return fchown(fd, changes.uid.value_or(kSameId), changes.gid.value_or(kSameId)) == 0;
  return (!changes.mode || fchmod(fd, *changes.mode) == 0) &&
         futimens(fd, times_of(changes).data()) == 0;
}

}  // namespace

Result<> keep_attributes(nfs::Changes wanted, const nfs::Attributes& now,
                         const std::function<Result<>(const nfs::Changes&)>& apply) {
  if (wanted.uid == now.uid) wanted.uid.reset();
  if (wanted.gid == now.gid) wanted.gid.reset();
  // The owner goes first, since changing it clears the set-id bits.
  if ((wanted.uid || wanted.gid) && !apply({.uid = wanted.uid, .gid = wanted.gid})) {
    const bool has_group = !wanted.gid || (wanted.uid && apply({.gid = wanted.gid}));
    const std::uint32_t lost = (wanted.uid ? S_ISUID : 0U) | (has_group ? 0U : S_ISGID);
    if (wanted.mode) *wanted.mode &= ~lost;
  }
  if (wanted.mode.value_or(now.mode) == now.mode &&
      wanted.modified.value_or(now.modified) == now.modified) {
    return {};
  }
  return apply({.mode = wanted.mode, .accessed = wanted.accessed, .modified = wanted.modified});
}

void keep_local_attributes(int fd, const nfs::Changes& wanted, const std::filesystem::path& path) {
  struct stat now{};
  const auto apply = [&](const nfs::Changes& changes) {
    return change(fd, changes) ? Result<>() : Error{};
  };
  if (fstat(fd, &now) != 0 || !keep_attributes(wanted, attributes_of(now), apply))
    fail_local("keep the mode and times of", path);
}

void keep_link_attributes(const std::string& link, const nfs::Changes& wanted) {
  if (wanted.gid) std::ignore = lchown(link.c_str(), kSameId, *wanted.gid);
  if (wanted.uid) std::ignore = lchown(link.c_str(), *wanted.uid, kSameId);
  utimensat(AT_FDCWD, link.c_str(), times_of(wanted).data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace rdmarpc::cli
