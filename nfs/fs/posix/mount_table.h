#pragma once

#include <string>
#include <vector>

namespace rdmarpc::nfs::posix {

struct Mounted {
  std::string source;
  std::string path;
  std::string type;
};

/// In the order of mounting. It touches none of the file systems. Throws Failure.
std::vector<Mounted> read_mount_table();

/// What follows `top` and a slash in `path`. Empty unless it is below.
std::string path_below(const std::string& top, const std::string& path);

}  // namespace rdmarpc::nfs::posix
