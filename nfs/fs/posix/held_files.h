#pragma once

#include <rdmarpc/nfs_file_system.h>

#include <condition_variable>
#include <functional>
#include <list>
#include <thread>
#include <unordered_map>

#include "nfs/fs/posix/descriptor_allowance.h"
#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Holds the files that were used last, for a tree that cannot open handles. Whatever happens to
/// such a file's names, the kernel can then say where it is, or that it has gone, without a search.
/// It also keeps the inode in the kernel's cache, and with it a number that is only made up.
/// For any thread.
class HeldFiles {
 public:
  using Clock = std::chrono::steady_clock;

  /// A file is held for `lifetime` after its last use. `on_removed` gets the number of one that has
  /// lost its last name, before another file can have that number. It must not throw.
  HeldFiles(DescriptorAllowance& allowance, Clock::duration lifetime,
            std::function<void(std::uint64_t)> on_removed);
  HeldFiles(const HeldFiles&) = delete;
  HeldFiles& operator=(const HeldFiles&) = delete;
  ~HeldFiles() = default;

  /// It never throws.
  void hold(Node& node, const FileId& id);
  /// Empty if it is not held. Throws Failure.
  Descriptor find(const FileId& id);
  void release(std::uint64_t number);
  /// For a shortage of descriptors; it then holds nothing for a moment. False if it held nothing.
  bool release_all();

 private:
  struct Held {
    FileId id;
    std::shared_ptr<const Descriptor> descriptor;
    Clock::time_point used_at;
  };
  using List = std::list<Held>;

  /// Moves it to `closing`, which must outlast the lock: a close can wait for the disk.
  void take_out(List::iterator held, List& closing);
  void release_removed();
  void sweep(const std::stop_token& stop);

  DescriptorAllowance& allowance_;
  Clock::duration lifetime_;
  std::function<void(std::uint64_t)> on_removed_;
  std::mutex mutex_;
  std::condition_variable_any is_in_use_;
  List held_;  ///< The last to be used comes last.
  std::unordered_map<std::uint64_t, List::iterator> by_number_;
  Clock::time_point paused_until_;
  std::size_t most_ = 0;  ///< As the allowance was at `most_at_`.
  Clock::time_point most_at_;
  std::jthread sweeper_;
};

}  // namespace rdmarpc::nfs::posix
