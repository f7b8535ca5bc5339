#pragma once

#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>

namespace rdmarpc::nfs::posix {

/// Gives each file a change attribute. ctime alone will not do, since it moves only once in a tick
/// of the kernel's clock. For any thread.
///
/// The value is the ctime in nanoseconds, plus a count of this process's changes since that. Counts
/// are kept only for the files that were changed last. A file whose count may have been forgotten,
/// here or by an earlier daemon, gets a lead that no count reaches. So the value never goes back,
/// and forgetting costs clients their cache of that file once.
class ChangeTable {
 public:
  /// Orders a statx() among the changes.
  using Moment = std::uint64_t;

  /// The process's one table, since exports can share files.
  static ChangeTable& of_process();

  /// `capacity` is in files.
  explicit ChangeTable(std::size_t capacity);

  [[nodiscard]] Moment now() const { return moments_; }
  /// `asked` is from before the statx(), so that an old status never gets a new value.
  std::uint64_t value_of(const struct statx& file, Moment asked);
  /// For a status from after the change. It returns the new value, and never throws.
  std::uint64_t note_change(const struct statx& file, Moment asked);

 private:
  using Inode = std::array<std::uint64_t, 2>;
  struct Entry {
    Inode inode{};
    std::uint64_t ctime = 0;
    std::uint64_t value = 0;
    Moment changed_at = 0;
  };
  struct Shard {
    std::mutex mutex;
    std::list<Entry> entries;  ///< The last to change comes last.
    std::map<Inode, std::list<Entry>::iterator> by_inode;
    std::uint64_t forgotten_until = 0;  ///< A ctime.
    std::uint64_t lead = 0;

    [[nodiscard]] std::uint64_t without_count(std::uint64_t ctime) const {
      return ctime + (ctime <= forgotten_until ? lead : 0);
    }
    void forget_oldest();
  };

  Shard& shard_of(const struct statx& file) { return shards_.at(file.stx_ino % shards_.size()); }
  std::uint64_t advance(Shard& shard, Entry& entry, std::uint64_t ctime);

  std::array<Shard, 13> shards_;
  std::size_t shard_capacity_;
  std::atomic<Moment> moments_ = 0;
};

}  // namespace rdmarpc::nfs::posix
