#include "nfs/fs/posix/mount_table.h"

#include <mntent.h>

#include <memory>

#include "nfs/fs/posix/failure.h"

namespace rdmarpc::nfs::posix {

std::vector<Mounted> read_mount_table() {
  constexpr std::size_t kLineBytes = 65536;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"),
                                                    endmntent);
  if (!table) fail_with_errno();
  std::vector<char> line(kLineBytes);
  std::vector<Mounted> all;
  for (mntent entry{}; getmntent_r(table.get(), &entry, line.data(), kLineBytes) != nullptr;) {
    all.push_back({entry.mnt_fsname, entry.mnt_dir, entry.mnt_type});
  }
  return all;
}

std::string path_below(const std::string& top, const std::string& path) {
  const std::string prefix = top == "/" ? top : top + '/';
  return !top.empty() && path.starts_with(prefix) ? path.substr(prefix.size()) : "";
}

}  // namespace rdmarpc::nfs::posix
