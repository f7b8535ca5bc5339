#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>

namespace rdmarpc::nfs::posix {

/// Where files were last seen, as paths below their tree's root. Opening such a path shows in one
/// system call that the file is still in the tree. A hint is never trusted: whoever uses it checks
/// which file it has led to. It takes at most 32 MiB, and keeps those that are in use. For any
/// thread; nothing throws.
class PathHints {
 public:
  struct Key {
    std::uint32_t tree = 0;
    std::uint64_t inode = 0;
    friend bool operator==(const Key&, const Key&) = default;
  };
  /// With its NUL. A longer path gets no hint.
  using Path = std::array<char, 1024>;

  /// Returns the path's length, or 0 if there is no hint.
  std::size_t find(const Key& key, Path& path);
  void note(const Key& key, std::string_view path);
  void forget(const Key& key);

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      return key.inode ^ std::uint64_t{key.tree} << 40;
    }
  };
  using Paths = std::unordered_map<Key, std::string, Hash>;
  /// There are several, so that workers seldom meet at one lock.
  struct alignas(64) Shard {
    std::mutex mutex;
    Paths recent;  ///< When these fill half of the room, they replace the older ones.
    Paths older;
    std::size_t recent_bytes = 0;

    void erase(const Key& key);
    /// Counts a path that is about to become recent.
    void make_room(std::size_t path_bytes);
  };

  Shard& shard_of(const Key& key) { return shards_[key.inode % shards_.size()]; }

  std::array<Shard, 61> shards_;  ///< A prime, since some file systems number in strides.
};

}  // namespace rdmarpc::nfs::posix
