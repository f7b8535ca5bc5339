#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace rdmarpc::nfs::posix {

/// A file of this host: its device and its inode number.
using Inode = std::pair<dev_t, std::uint64_t>;

/// Where the key of the file handles is. An export may hold any of these files.
struct SecretPlace {
  /// The key and its directory, with their own names. No export may show them.
  std::map<Inode, std::string> hidden;
  /// The directories and symbolic links that lead to them. A client that could move one could put
  /// a key of its own in that place, and read ours after the next start.
  std::set<Inode> fixed;
};

/// Throws std::system_error.
SecretPlace place_of(const std::string& secret_file);

}  // namespace rdmarpc::nfs::posix
