#include "nfs/fs/posix/node.h"

#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <climits>

#include "nfs/fs/posix/change_table.h"
#include "nfs/fs/posix/kernel_handle.h"
#include "nfs/fs/posix/name_hash.h"

namespace rdmarpc::nfs::posix {

FileStatus status_of(int descriptor) {
  FileStatus status{};
  ChangeTable& changes = ChangeTable::of_process();
  const ChangeTable::Moment asked = changes.now();
  checked(statx(descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status));
  status.file_id = status.stx_ino;
  status.change = changes.value_of(status, asked);
  return status;
}

ProcPath::ProcPath(int descriptor) { fmt::format_to(text_.data(), "/proc/self/fd/{}", descriptor); }

Node::Node(Descriptor descriptor, Numbering numbering, dev_t home)
    : descriptor_(std::move(descriptor)), numbering_(numbering), home_(home) {
  number_ = refresh().file_id;
  if (numbering_ != Numbering::kByKernelHandle) return;
  LongHandle handle;
  if (!handle.fill_any(fd())) fail_with_errno();
  number_ = hash_of(handle.text());
}

const FileStatus& Node::refresh() {
  constexpr int kLayerShift = 44;  // A minor number has 20 bits.
  status_ = status_of(fd());
  if (numbering_ == Numbering::kByLayerAndInode && device() != home_)
    status_.file_id ^= std::uint64_t{status_.stx_dev_minor} << kLayerShift;
  return status_;
}

const FileStatus& Node::note_change() {
  ChangeTable& changes = ChangeTable::of_process();
  const ChangeTable::Moment asked = changes.now();
  refresh();
  status_.change = changes.note_change(status_, asked);
  return status_;
}

dev_t Node::device() const { return makedev(status_.stx_dev_major, status_.stx_dev_minor); }

std::string Node::location() const {
  std::array<char, PATH_MAX> path;  // NOLINT(*-member-init): only what readlink() fills is used.
  const ssize_t size = readlink(proc_path().c_str(), path.data(), path.size());
  return {path.data(), size < 0 || size == PATH_MAX ? 0 : static_cast<std::size_t>(size)};
}

int Node::why_denied(int access) const {
  if (faccessat(fd(), "", access, AT_EMPTY_PATH | AT_EACCESS) != 0) {
    if (errno != EACCES && errno != EPERM && errno != EROFS && errno != ETXTBSY) fail_with_errno();
    return errno;
  }
  // Every write would fail, since NFS cannot append. A client must learn that before it caches one.
  const bool only_appends = is(S_IFREG) && (status_.stx_attributes & STATX_ATTR_APPEND) != 0;
  return only_appends && (access & W_OK) != 0 ? EPERM : 0;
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
