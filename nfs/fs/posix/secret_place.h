#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace rdmarpc::nfsd {

/// A file of this host: its device and its inode number.
using Inode = std::pair<dev_t, std::uint64_t>;

/// Where the state is. An export may hold any of these files.
struct StatePlace {
  /// The state directory and the key, with their own names. No export may show them.
  std::map<Inode, std::string> hidden;
  /// The directories and symbolic links that lead to them. A client that could move one could put
  /// a key of its own in that place, and read ours after the next start.
  std::set<Inode> fixed;
};

/// All that the server keeps between runs.
struct State {
  std::array<unsigned char, 32> secret{};  ///< Keys the MAC of every file handle.
  StatePlace place{};
  bool is_exposed = false;  ///< Other users may read the secret.
};

/// Reads the state, or makes it if there is none. Throws std::runtime_error, and then changes
/// nothing.
State load_state(const std::string& directory);

}  // namespace rdmarpc::nfsd
