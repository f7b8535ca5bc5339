#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// For file systems whose own offsets shift when names go. A name's cookie is then its hash, and a
/// listing follows the cookies. So a page must read the whole directory, and the pages that follow
/// are kept while that stays unchanged. For any thread; throws Failure.
class SortedListings {
 public:
  struct Entry {
    std::uint64_t cookie = 0;
    std::uint64_t inode = 0;
    std::string name;
  };
  /// A run of a directory's entries.
  struct Stretch {
    std::vector<Entry> entries;
    bool is_last = true;

    std::uint64_t after = 0;  ///< The cookie that it follows.
    FileStatus directory{};
    std::chrono::steady_clock::time_point read_at;
  };

  /// As the thread's user. The result may start before `cookie`.
  std::shared_ptr<const Stretch> after(const Node& directory, std::uint64_t cookie);

 private:
  std::mutex mutex_;
  std::deque<std::shared_ptr<const Stretch>> kept_;  ///< The newest first.
};

}  // namespace rdmarpc::nfs::posix
