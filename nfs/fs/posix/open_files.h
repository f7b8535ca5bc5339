// Regular files that calls have open. Keeping them open keeps the kernel's read-ahead, and above
// all its record of a failed write-back, which can vanish with the last descriptor.
#pragma once

#include <boost/container/static_vector.hpp>
#include <condition_variable>
#include <map>
#include <memory>
#include <thread>

#include <rdmarpc/server.h>

#include "nfs/fs/posix/descriptor_allowance.h"
#include "nfs/fs/posix/identity.h"
#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

using Log = std::function<void(LogLevel, std::string_view)>;

/// Counts the flushes that have failed, each of which may have lost data. For any thread.
class Losses {
 public:
  explicit Losses(Log log) : log_(std::move(log)) {}

  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// `flushed` is the result of a flush, with errno. Returns 0 or the error.
  int note_flush(int flushed, const std::function<std::string()>& what);

 private:
  Log log_;
  std::atomic<std::uint64_t> count_ = 0;
};

/// For any thread.
class OpenFile {
 public:
  OpenFile(Descriptor descriptor, const FileId& id) : file_(std::move(descriptor)), id_(id) {}

  [[nodiscard]] int fd() const { return file_.fd(); }
  void mark_dirty() { dirty_ = true; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  /// Makes earlier writes durable. Returns an error if any flush has failed since failures()
  /// gave `failures_before`: the kernel tells only one of those who share a descriptor.
  int flush(Losses& losses, std::uint64_t failures_before);

 private:
  friend class OpenFiles;
  using Clock = std::chrono::steady_clock;

  /// Flushes it if it is dirty, and waits for a flush that another thread has begun.
  void settle(Losses& losses);
  [[nodiscard]] bool needs_flush() const { return dirty_ || flushing_; }

  Node file_;
  FileId id_;
  std::atomic<bool> dirty_ = false;
  std::atomic<bool> flushing_ = false;
  std::mutex flush_mutex_;
  std::atomic<std::uint64_t> flushes_begun_ = 0;
  std::atomic<std::uint64_t> failures_ = 0;
  int last_error_ = 0;

  // Under the table's lock.
  Clock::time_point last_use_;
  long closers_ = 0;  ///< Threads that hold it only to flush and close it.
  FileStatus checked_as_{};
  Clock::time_point checked_at_;
  boost::container::static_vector<Identity, 8> readers_;  ///< Who passed the checks then.
};

/// Those of one device, so that no call waits for another's flush. For any thread.
class OpenFiles {
 public:
  struct Key {
    std::uint32_t tree = 0;
    std::uint64_t inode = 0;
    bool writable = false;
    auto operator<=>(const Key&) const = default;  // NOLINT(*-use-nullptr): a false finding.
  };
  struct Readable {
    std::shared_ptr<OpenFile> file;
    FileStatus status;
  };

  OpenFiles(Losses& losses, DescriptorAllowance& allowance);
  OpenFiles(const OpenFiles&) = delete;
  OpenFiles& operator=(const OpenFiles&) = delete;
  ~OpenFiles();

  std::shared_ptr<OpenFile> find(const Key& key, const FileId& id);
  /// Returns the file that is in the table afterwards.
  std::shared_ptr<OpenFile> add(const Key& key, const FileId& id, Descriptor descriptor);
  /// For a file that has no name left, so that its space is freed now.
  void drop(std::uint32_t tree, const Node& node);
  /// Flushes and closes a file, unless a call is using it.
  void close(std::uint32_t tree, const Node& node);

  /// Runs a call, and returns its error. If it fails for lack of descriptors while files are kept
  /// open, they are closed and it runs again; so that failure must have changed nothing.
  /// `release_others` returns whether it has closed any descriptors of its own.
  template <typename Attempt, typename Release>
  int run_with_room(Attempt attempt, Release release_others) {
    for (int attempts = 1;; ++attempts) {
      const std::uint64_t closed_before = closed_;
      const int error = error_of(attempt);
      if (!is_shortage(error) || attempts == kMaxAttempts) return error;
      if (error != EAGAIN && error != ENOMEM && release_others()) continue;
      if_possible([&] { make_room(closed_before); });
      if (closed_ == closed_before) return error;
    }
  }

  /// Whether this was lately asked about the same inode. It can be wrong either way.
  bool was_just_read(std::uint64_t inode) {
    return just_read_[inode % just_read_.size()].exchange(inode, std::memory_order_relaxed) ==
           inode;
  }
  /// Notes that `reader` may read the file as `status` describes it.
  void note_reader(OpenFile& file, const Identity& reader, const FileStatus& status);
  /// The file, if that was noted in the last second and nothing has changed.
  std::optional<Readable> find_readable(const Key& key, const FileId& id, const Identity& reader);

 private:
  using Clock = OpenFile::Clock;
  using Table = std::map<Key, std::shared_ptr<OpenFile>>;

  /// Other calls can take the room that was made, but not for ever.
  static constexpr int kMaxAttempts = 16;

  /// Closes some files, unless another thread has done so since `closed_` was `closed_before`.
  void make_room(std::uint64_t closed_before);
  std::shared_ptr<OpenFile> use(const Key& key, const FileId& id);
  /// Closes up to `most` files that have not been used since `cutoff`; dirty ones only if it
  /// `flushes` them. Those that another thread is flushing to close them count as idle.
  void close_idle(std::unique_lock<std::mutex>& lock, Clock::time_point cutoff, std::size_t most,
                  bool flushes);
  void close_if_idle(std::unique_lock<std::mutex>& lock, const Key& key);
  static bool is_idle(const std::shared_ptr<OpenFile>& file);
  void sweep();

  Losses& losses_;
  DescriptorAllowance& allowance_;
  std::atomic<std::uint64_t> closed_ = 0;  ///< How many idle files have been closed.
  std::array<std::atomic<std::uint64_t>, 61> just_read_{};
  std::mutex room_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Table table_;
  bool stopping_ = false;
  std::thread sweeper_;
};

}  // namespace rdmarpc::nfs::posix
