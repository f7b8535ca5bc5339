#include "nfs/fs/posix/node.h"

#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <climits>

namespace rdmarpc::nfs::posix {

FileStatus status_of(int descriptor) {
  FileStatus status{};
  checked(statx(descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status));
  return status;
}

ProcPath::ProcPath(int descriptor) { fmt::format_to(text_.data(), "/proc/self/fd/{}", descriptor); }

dev_t Node::device() const { return makedev(status_.stx_dev_major, status_.stx_dev_minor); }

std::string Node::location() const {
  std::array<char, PATH_MAX> path;  // NOLINT(*-member-init): only what readlink() fills is used.
  const ssize_t size = readlink(proc_path().c_str(), path.data(), path.size());
  return {path.data(), size < 0 || size == PATH_MAX ? 0 : static_cast<std::size_t>(size)};
}

bool Node::allows(int access) const {
  if (faccessat(fd(), "", access, AT_EMPTY_PATH | AT_EACCESS) == 0) return true;
  if (errno != EACCES && errno != EPERM && errno != EROFS && errno != ETXTBSY) fail_with_errno();
  return false;
}

Descriptor Node::try_open(int flags) const {
  return Descriptor(open(proc_path().c_str(), flags | O_CLOEXEC | O_NOCTTY));
}

Descriptor Node::try_descend(const char* path) const {
  open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
               .mode = 0,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
  return Descriptor(static_cast<int>(syscall(SYS_openat2, fd(), path, &how, sizeof how)));
}

}  // namespace rdmarpc::nfs::posix
