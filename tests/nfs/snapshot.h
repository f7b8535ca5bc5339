#pragma once

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <string>

namespace rdmarpc::test {

/// Each path below a directory, with what a call could change about its file. It leaves out the
/// times of directories, which move even when a change is taken back, and other times of access.
using Snapshot = std::map<std::string, std::string>;

inline Snapshot snapshot_of(const std::filesystem::path& top) {
  Snapshot all;
  struct stat status{};
  if (lstat(top.c_str(), &status) != 0) return all;
  const bool is_directory = S_ISDIR(status.st_mode);
  all[top] = fmt::format("inode {}, mode {:o}, owner {}:{}", status.st_ino, status.st_mode,
                         status.st_uid, status.st_gid);
  if (!is_directory) {
    all[top] += fmt::format(", {} links, {} bytes, modified {}.{:09}", status.st_nlink,
                            status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return all;
  }
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(top, unreadable)) {
    all.merge(snapshot_of(entry.path()));
  }
  return all;
}

}  // namespace rdmarpc::test
