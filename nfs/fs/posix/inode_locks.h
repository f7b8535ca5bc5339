#pragma once

#include <condition_variable>
#include <mutex>

#include <boost/intrusive/list.hpp>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Makes "attributes before, change, attributes after" one step among our own calls. A client
/// keeps its cache if the first match what it has (RFC 1813, 2.6). Locks are given in the order in
/// which they were asked for. For any thread.
class InodeLocks {
 public:
  /// Writes share a lock, since they report no attributes from before.
  enum class Mode : std::uint8_t { kAlone, kShared };

  class Guard : public boost::intrusive::list_base_hook<> {
   public:
    Guard(InodeLocks& locks, const Node& node, Mode mode = Mode::kAlone)
        : Guard(locks, node, node, mode) {}
    /// Takes both at once, so that no order can deadlock. They may be the same.
    Guard(InodeLocks& locks, const Node& first, const Node& second, Mode mode = Mode::kAlone)
        : locks_(locks),
          inodes_{{{first.device(), first.inode()}, {second.device(), second.inode()}}},
          mode_(mode) {
      std::unique_lock lock(locks_.mutex_);
      for (const Guard& earlier : locks_.guards_) ahead_ += conflicts_with(earlier) ? 1 : 0;
      locks_.guards_.push_back(*this);
      is_first_.wait(lock, [&] { return ahead_ == 0; });
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      const std::scoped_lock lock(locks_.mutex_);
      auto later = locks_.guards_.erase(locks_.guards_.iterator_to(*this));
      for (; later != locks_.guards_.end(); ++later) {
        if (conflicts_with(*later) && --later->ahead_ == 0) later->is_first_.notify_one();
      }
    }

   private:
    [[nodiscard]] bool conflicts_with(const Guard& other) const {
      if (mode_ == Mode::kShared && other.mode_ == Mode::kShared) return false;
      return std::ranges::find_first_of(inodes_, other.inodes_) != inodes_.end();
    }

    InodeLocks& locks_;
    std::array<std::pair<dev_t, std::uint64_t>, 2> inodes_;
    Mode mode_;
    int ahead_ = 0;  ///< The earlier guards that it must wait for.
    std::condition_variable is_first_;
  };

 private:
  std::mutex mutex_;
  boost::intrusive::list<Guard> guards_;  ///< Those that hold and those that wait: one a worker.
};

}  // namespace rdmarpc::nfs::posix
