#include "nfs/fs/posix/attributes.h"

namespace rdmarpc::nfsd {
namespace {

constexpr std::uint64_t kStatBlockBytes = 512;
constexpr std::uint32_t kNanosecondsPerSecond = 1'000'000'000;

ftype3 type_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFDIR:
      return NF3DIR;
    case S_IFBLK:
      return NF3BLK;
    case S_IFCHR:
      return NF3CHR;
    case S_IFLNK:
      return NF3LNK;
    case S_IFSOCK:
      return NF3SOCK;
    case S_IFIFO:
      return NF3FIFO;
    default:
      return NF3REG;
  }
}

/// NFSv3's times run from 1970 to 2106.
nfstime3 to_nfstime3(statx_timestamp time) {
  return {static_cast<std::uint32_t>(std::clamp<std::int64_t>(time.tv_sec, 0, UINT32_MAX)),
          time.tv_nsec};
}

timespec to_timespec(const set_time3& wanted) {
  if (wanted.how == DONT_CHANGE) return {0, UTIME_OMIT};
  if (wanted.how == SET_TO_SERVER_TIME) return {0, UTIME_NOW};
  const nfstime3& time = wanted.set_time3_u.time;
  return {time.seconds, time.nseconds};
}

void set_times(const Node& node, std::array<timespec, 2> times) {
  const auto all = [&](auto condition) {
    return std::ranges::all_of(times, condition, &timespec::tv_nsec);
  };
  if (all([](long how) { return how == UTIME_OMIT; })) return;
  if (utimensat(node.fd(), "", times.data(), AT_EMPTY_PATH) == 0) return;
  // Whoever may write a file may touch it, but Linux allows that only for both times at once.
  if (errno != EPERM || !all([](long how) { return how == UTIME_OMIT || how == UTIME_NOW; })) {
    fail_with_errno();
  }
  checked(utimensat(node.fd(), "", nullptr, AT_EMPTY_PATH));
}

void set_mode(const Node& node, const unsigned* mode) {
  if (mode != nullptr && !node.is(S_IFLNK))
    checked(chmod(node.proc_path().c_str(), *mode & ALLPERMS));
}

/// Puts back what has changed since `node` was last refreshed.
void restore_attributes(const Node& node) {
  const FileStatus& old = node.status();
  const FileStatus now = status_of(node.fd());
  if (now.stx_uid != old.stx_uid || now.stx_gid != old.stx_gid) {
    // If this fails, the set-id bits must not come back under the new owner.
    checked(fchownat(node.fd(), "", old.stx_uid, old.stx_gid, AT_EMPTY_PATH));
  }
  const unsigned mode = old.stx_mode;
  if (now.stx_mode != mode) set_mode(node, &mode);
  const auto old_time = [](statx_timestamp before, statx_timestamp after) {
    const bool same = before.tv_sec == after.tv_sec && before.tv_nsec == after.tv_nsec;
    return same ? timespec{0, UTIME_OMIT} : timespec{before.tv_sec, before.tv_nsec};
  };
  set_times(node, {old_time(old.stx_atime, now.stx_atime), old_time(old.stx_mtime, now.stx_mtime)});
}

}  // namespace

fattr3 to_fattr3(const Export& share, const FileStatus& status) {
  return {.type = type_of(status.stx_mode),
          .mode = static_cast<unsigned>(status.stx_mode & ALLPERMS),
          .nlink = status.stx_nlink,
          .uid = status.stx_uid,
          .gid = status.stx_gid,
          .size = status.stx_size,
          .used = status.stx_blocks * kStatBlockBytes,
          .rdev = {status.stx_rdev_major, status.stx_rdev_minor},
          .fsid = share.id(),  // A device number can change at a reboot.
          .fileid = status.stx_ino,
          .atime = to_nfstime3(status.stx_atime),
          .mtime = to_nfstime3(status.stx_mtime),
          .ctime = to_nfstime3(status.stx_ctime)};
}

post_op_attr post_op(const Export& share, const FileStatus& status) {
  return {TRUE, {to_fattr3(share, status)}};
}

post_op_attr post_change(const Export& share, Node& node) {
  post_op_attr attributes{};
  if_possible([&] { attributes = post_op(share, node.refresh()); });
  return attributes;
}

void note_before(File& file, wcc_data& wcc) {
  const FileStatus& status = file.node.refresh();
  wcc.before = {TRUE,
                {{status.stx_size, to_nfstime3(status.stx_mtime), to_nfstime3(status.stx_ctime)}}};
}

void note_after(File& file, wcc_data& wcc) { wcc.after = post_change(file.share, file.node); }

void check_attributes(const sattr3& wanted) {
  for (const set_time3& time : {wanted.atime, wanted.mtime}) {
    require(
        time.how != SET_TO_CLIENT_TIME || time.set_time3_u.time.nseconds < kNanosecondsPerSecond,
        NFS3ERR_INVAL);
  }
  require(wanted.size == nullptr || *wanted.size <= INT64_MAX, NFS3ERR_FBIG);
}

void set_attributes(const Node& node, const sattr3& wanted, const OpenFile* data) {
  check_attributes(wanted);
  std::array times{to_timespec(wanted.atime), to_timespec(wanted.mtime)};
  const bool resizes = wanted.size != nullptr;
  if (resizes && times[1].tv_nsec == UTIME_NOW) times[1].tv_nsec = UTIME_OMIT;  // That sets it.
  // The owner before the mode, since a new owner clears the set-id bits.
  if (wanted.uid != nullptr || wanted.gid != nullptr) {
    checked(fchownat(node.fd(), "", wanted.uid != nullptr ? *wanted.uid : UINT32_MAX,
                     wanted.gid != nullptr ? *wanted.gid : UINT32_MAX, AT_EMPTY_PATH));
  }
  try {
    set_mode(node, wanted.mode);
    set_times(node, times);
    // The size last, since the data that it cuts off cannot be put back.
    if (resizes) checked(ftruncate(data->fd(), static_cast<off_t>(*wanted.size)));
  } catch (const Failure&) {
    if_possible([&] { restore_attributes(node); });
    throw;
  }
  if (!resizes) return;
  // A new size changes the time, and can clear the set-id bits. Both were allowed a moment ago.
  if_possible([&] {
    set_mode(node, wanted.mode);
    set_times(node, times);
  });
}

}  // namespace rdmarpc::nfsd
