#include "nfs/fs/posix/attributes.h"

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::uint64_t kStatBlockBytes = 512;

constexpr auto kFormats = std::to_array<std::pair<FileType, mode_t>>({
    {FileType::kRegular, S_IFREG},
    {FileType::kDirectory, S_IFDIR},
    {FileType::kBlockDevice, S_IFBLK},
    {FileType::kCharacterDevice, S_IFCHR},
    {FileType::kSymlink, S_IFLNK},
    {FileType::kSocket, S_IFSOCK},
    {FileType::kFifo, S_IFIFO},
});

FileType type_of(mode_t mode) {
  for (const auto& [type, format] : kFormats) {
    if (format == (mode & S_IFMT)) return type;
  }
  return FileType::kRegular;
}

/// A Time reaches from 1678 to 2262, and some file systems further.
Time to_time(statx_timestamp time) {
  constexpr std::int64_t kMostSeconds = INT64_MAX / std::nano::den - 1;
  const std::int64_t seconds = std::clamp<std::int64_t>(time.tv_sec, -kMostSeconds, kMostSeconds);
  return Time(std::chrono::seconds(seconds) + std::chrono::nanoseconds(time.tv_nsec));
}

timespec to_timespec(const std::optional<Time>& wanted) {
  if (!wanted) return {0, UTIME_OMIT};
  if (*wanted == kNow) return {0, UTIME_NOW};
  const auto whole = std::chrono::floor<std::chrono::seconds>(*wanted);
  return {whole.time_since_epoch().count(), (*wanted - whole).count()};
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

void set_mode(const Node& node, std::optional<std::uint32_t> mode) {
  if (mode && !node.is(S_IFLNK)) checked(chmod(node.proc_path().c_str(), *mode & ALLPERMS));
}

/// Puts back what has changed since `node` was last refreshed.
void restore_attributes(const Node& node) {
  const FileStatus& old = node.status();
  const FileStatus now = status_of(node.fd());
  if (now.stx_uid != old.stx_uid || now.stx_gid != old.stx_gid) {
    // If this fails, the set-id bits must not come back under the new owner.
    checked(fchownat(node.fd(), "", old.stx_uid, old.stx_gid, AT_EMPTY_PATH));
  }
  if (now.stx_mode != old.stx_mode) set_mode(node, old.stx_mode);
  const auto old_time = [](statx_timestamp before, statx_timestamp after) {
    const bool same = before.tv_sec == after.tv_sec && before.tv_nsec == after.tv_nsec;
    return same ? timespec{0, UTIME_OMIT} : timespec{before.tv_sec, before.tv_nsec};
  };
  set_times(node, {old_time(old.stx_atime, now.stx_atime), old_time(old.stx_mtime, now.stx_mtime)});
}

}  // namespace

mode_t format_of(FileType type) {
  return std::ranges::find(kFormats, type, &std::pair<FileType, mode_t>::first)->second;
}

Metadata to_metadata(const FileStatus& status) {
  const Attributes attributes{.type = type_of(status.stx_mode),
                              .mode = static_cast<std::uint32_t>(status.stx_mode & ALLPERMS),
                              .links = status.stx_nlink,
                              .uid = status.stx_uid,
                              .gid = status.stx_gid,
                              .size = status.stx_size,
                              .used = status.stx_blocks * kStatBlockBytes,
                              .file_id = status.file_id,
                              .accessed = to_time(status.stx_atime),
                              .modified = to_time(status.stx_mtime),
                              .changed = to_time(status.stx_ctime)};
  return {attributes, status.stx_rdev_major, status.stx_rdev_minor, status.change};
}

std::optional<Metadata> after_change(Node& node) {
  std::optional<Metadata> attributes;
  if_possible([&] { attributes = to_metadata(node.note_change()); });
  return attributes;
}

void apply_changes(const Node& node, const Changes& wanted, const OpenFile* data) {
  std::array times{to_timespec(wanted.accessed), to_timespec(wanted.modified)};
  if (wanted.size && times[1].tv_nsec == UTIME_NOW) times[1].tv_nsec = UTIME_OMIT;  // That sets it.
  // The owner before the mode, since a new owner clears the set-id bits.
  if (wanted.uid || wanted.gid) {
    checked(fchownat(node.fd(), "", wanted.uid.value_or(UINT32_MAX),
                     wanted.gid.value_or(UINT32_MAX), AT_EMPTY_PATH));
  }
  try {
    set_mode(node, wanted.mode);
    set_times(node, times);
    // The size last, since the data that it cuts off cannot be put back.
    if (wanted.size) checked(ftruncate(data->fd(), static_cast<off_t>(*wanted.size)));
  } catch (const Failure&) {
    if_possible([&] { restore_attributes(node); });
    throw;
  }
  if (!wanted.size) return;
  // A new size changes the time, and can clear the set-id bits. Both were allowed a moment ago.
  if_possible([&] {
    set_mode(node, wanted.mode);
    set_times(node, times);
  });
}

}  // namespace rdmarpc::nfs::posix
