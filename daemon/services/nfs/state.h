#pragma once

#include <sys/stat.h>

#include <array>
#include <string>

namespace rdmarpc::nfsd {

/// All that the server keeps between runs.
struct State {
  std::array<unsigned char, 32> secret{};  ///< Keys the MAC of every file handle.
  struct stat directory{};                 ///< Which no export may show.
  bool is_exposed = false;                 ///< Other users may read the secret.
};

/// Reads the state, or makes it if there is none. Throws std::runtime_error, and then changes
/// nothing.
State load_state(const std::string& directory);

}  // namespace rdmarpc::nfsd
