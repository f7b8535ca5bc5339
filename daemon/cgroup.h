#pragma once

#include <filesystem>
#include <vector>

namespace rdmarpc {

/// The folders of this process's cgroup and those above it. A limit in any of them applies. Those
/// of version 1 are the ones for `controller`.
std::vector<std::filesystem::path> cgroup_folders(const std::string& controller);

}  // namespace rdmarpc
