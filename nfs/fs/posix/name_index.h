#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <unordered_map>
#include <unordered_set>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Finds a file by its inode number, for a daemon that cannot open handles. It is only a cache:
/// what it lacks, it finds by searching the export. It keeps the place of every directory, and of
/// some files. Of the others, a search leaves four bytes each, which say what directory to read.
/// For any thread; throws Failure.
class NameIndex {
 public:
  /// About 16 MiB. A long name counts as several.
  static constexpr std::size_t kMaxFiles = 131'072;
  using SearchHold = std::shared_lock<std::shared_mutex>;

  struct Options {
    /// Whether a directory that the search has opened belongs to the export.
    std::function<bool(const Node&)> is_inside;
    bool trusts_d_ino = false;
    std::size_t max_files = kMaxFiles;
  };

  NameIndex(const Node& root, Options options) : root_(root), options_(std::move(options)) {}

  std::optional<Node> find(std::uint64_t inode);
  std::optional<Node> find_without_search(std::uint64_t inode) { return open_known(inode); }
  /// Like note_moved() and forget(), this follows a change to the disk, and so never throws.
  void remember(const Node& parent, std::string_view name, const Node& child);
  /// Hold this over a rename and its note_moved(), so that no search sees only the first.
  [[nodiscard]] SearchHold hold_searches() { return std::shared_lock(search_mutex_); }
  void note_moved(const Node& parent, std::string_view name, const Node& child);
  /// Its last name has been removed.
  void forget(std::uint64_t inode);
  [[nodiscard]] std::uint64_t searches() const { return searches_begun_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Place {
    std::uint64_t parent = 0;
    std::string name;
    std::uint64_t seen_in = 0;  ///< The search that was the latest then.
    bool is_directory = false;

    /// What it counts towards the limit of files.
    [[nodiscard]] std::size_t weight() const { return is_directory ? 0 : 1 + name.size() / 64; }
  };
  class Wanted;
  /// The low bits of the inode numbers of a directory's files, sorted.
  using Contents = std::vector<std::uint32_t>;

  /// Without a node, `denied` says whether a directory on the way may not be searched.
  std::optional<Node> open_known(std::uint64_t inode, bool* denied = nullptr);
  std::optional<std::vector<std::string>> path_to(std::uint64_t inode);
  /// Reads the directories in which a search may have seen the file. False if there are none.
  bool read_likely_directories(std::uint64_t inode);
  /// Unless it `was_seen` by a search, it is also gone if that search was complete.
  bool known_gone(std::uint64_t inode, bool was_seen);
  void mark_gone(std::uint64_t inode, Clock::duration time);
  void erase_place(std::uint64_t inode);
  void record(std::uint64_t inode, Place place);
  /// Like record(), but it pushes out no other file for one that nobody wants.
  void record_if_useful(std::uint64_t inode, std::uint64_t parent, const char* name);
  /// Adds the directories in it to `inner`.
  Contents read_directory(const Node& directory, std::deque<std::uint64_t>& inner);

  void search_step();
  void start_walk();
  void scan(const Node& directory);
  void end_search();

  const Node& root_;
  Options options_;

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Place> places_;
  std::size_t files_ = 0;  ///< Their weights.
  std::unordered_map<std::uint64_t, Contents> contents_;
  std::unordered_multiset<std::uint64_t> wanted_;
  std::unordered_map<std::uint64_t, Clock::time_point> gone_until_;
  bool dropped_files_ = false;        ///< Since the latest search began.
  Clock::time_point complete_until_;  ///< Until then, what is nowhere here does not exist.

  // One search is shared: whoever needs it takes the next step, and leaves the rest to others.
  std::shared_mutex search_mutex_;
  std::deque<std::uint64_t> unscanned_;
  std::unordered_set<std::uint64_t> moved_;  ///< Directories to scan again.
  std::unordered_set<std::uint64_t> requeued_;
  std::size_t failures_in_a_row_ = 0;
  int walks_ = 0;  ///< Of the current search.
  std::chrono::system_clock::time_point walk_start_;
  bool walk_disturbed_ = false;
  std::atomic<std::uint64_t> searches_begun_ = 0;
  std::uint64_t searches_ended_ = 0;
  bool last_search_disturbed_ = false;
};

}  // namespace rdmarpc::nfs::posix
