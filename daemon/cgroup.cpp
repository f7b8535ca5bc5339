#include "daemon/cgroup.h"

#include <fstream>

namespace rdmarpc {

std::vector<std::filesystem::path> cgroup_folders(const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_2 = line.starts_with("0::");
    if (!is_version_2 && line.find(':' + controller + ':') == std::string::npos) continue;
    folders.emplace_back(is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller);
    for (const auto& name : std::filesystem::path(line.substr(line.find('/') + 1))) {
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

}  // namespace rdmarpc
