#include "nfs/server/v3/values.h"

#include <climits>

namespace rdmarpc::nfs::v3 {
namespace {

template <typename T>
std::optional<T> if_given(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

std::optional<Time> wanted_time(const set_time3& wanted) {
  if (wanted.how == DONT_CHANGE) return std::nullopt;
  if (wanted.how == SET_TO_SERVER_TIME) return kNow;
  require(wanted.set_time3_u.time.nseconds < std::nano::den, NFS3ERR_INVAL);
  return from_nfstime3(wanted.set_time3_u.time);
}

}  // namespace

nfstime3 to_nfstime3(Time time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::int64_t seconds = whole.time_since_epoch().count();
  return {static_cast<std::uint32_t>(std::clamp<std::int64_t>(seconds, 0, UINT32_MAX)),
          static_cast<std::uint32_t>((time - whole).count())};
}

fattr3 to_fattr3(const Metadata& file, std::uint64_t file_system_id) {
  return {.type = static_cast<ftype3>(file.type),
          .mode = file.mode,
          .nlink = file.links,
          .uid = file.uid,
          .gid = file.gid,
          .size = file.size,
          .used = file.used,
          .rdev = {file.device_major, file.device_minor},
          .fsid = file_system_id,
          .fileid = file.file_id,
          .atime = to_nfstime3(file.accessed),
          .mtime = to_nfstime3(file.modified),
          .ctime = to_nfstime3(file.changed)};
}

Changes to_changes(const sattr3& wanted) {
  Changes changes{.mode = if_given(wanted.mode),
                  .uid = if_given(wanted.uid),
                  .gid = if_given(wanted.gid),
                  .size = if_given(wanted.size),
                  .accessed = wanted_time(wanted.atime),
                  .modified = wanted_time(wanted.mtime)};
  require(changes.size.value_or(0) <= INT64_MAX, NFS3ERR_FBIG);
  if (changes.mode) *changes.mode &= 07777U;  // Some clients send the file's type too.
  return changes;
}

std::string_view checked_name(const filename3& name) {
  const std::string_view text(name.filename3_val, name.filename3_len);
  require(!text.empty() && text.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos,
          NFS3ERR_ACCES);
  require(text.size() <= NAME_MAX, NFS3ERR_NAMETOOLONG);
  return text;
}

}  // namespace rdmarpc::nfs::v3
