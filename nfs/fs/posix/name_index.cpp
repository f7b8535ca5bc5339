#include "nfs/fs/posix/name_index.h"

#include <algorithm>
#include <climits>

#include "nfs/fs/posix/directory_reader.h"

namespace rdmarpc::nfs::posix {
namespace {

using namespace std::chrono_literals;

/// How long an absence is believed. Someone may move the file back.
constexpr auto kMemory = 60s;
constexpr auto kShortMemory = 1s;  // After a search that saw changes to its end.
constexpr std::size_t kMaxGone = 65536;
/// Outdated places can form a loop.
constexpr std::size_t kMaxDepth = 10'000;
/// A rename can hide a file from one walk, so a search repeats a walk that saw a change.
constexpr int kMaxWalks = 3;
/// File times lag behind the clock by up to a tick.
constexpr auto kTimeSlack = 20ms;

bool is_absence(int error) {
  return error == ENOENT || error == ENOTDIR || error == ELOOP || error == EXDEV;
}

/// Trying again would not help to read the directory.
bool is_out_of_reach(int error) {
  constexpr std::array kLasting{EACCES, EPERM, ESTALE, EINVAL, ENODEV, ENXIO, EOPNOTSUPP};
  return is_absence(error) || std::ranges::count(kLasting, error) > 0;
}

}  // namespace

/// Keeps an inode's place, even if the index is full.
class NameIndex::Wanted {
 public:
  Wanted(NameIndex& index, std::uint64_t inode) : index_(index), inode_(inode) {
    const std::scoped_lock lock(index_.mutex_);
    index_.wanted_.insert(inode_);
  }
  Wanted(const Wanted&) = delete;
  Wanted& operator=(const Wanted&) = delete;
  ~Wanted() {
    const std::scoped_lock lock(index_.mutex_);
    index_.wanted_.erase(index_.wanted_.find(inode_));
  }

 private:
  NameIndex& index_;
  std::uint64_t inode_;
};

std::optional<Node> NameIndex::find(std::uint64_t inode) {
  if (std::optional<Node> node = open_known(inode)) return node;
  const Wanted wanted(*this, inode);
  const std::uint64_t begun_before = searches_begun_;
  while (true) {
    const bool gone = known_gone(inode);
    // One that is known to be gone need not wait for a search.
    std::unique_lock lock(search_mutex_, std::defer_lock);
    if (!gone) lock.lock();
    bool denied = false;
    if (std::optional<Node> node = open_known(inode, &denied)) return node;
    if (!gone && searches_ended_ <= begun_before) {
      search_step();
      continue;
    }
    if (!gone) mark_gone(inode, last_search_disturbed_ ? kShortMemory : kMemory);
    require(!denied, EACCES);
    return std::nullopt;
  }
}

void NameIndex::remember(const Node& parent, std::string_view name, const Node& child) try {
  record(child.inode(), {parent.inode(), std::string(name), 0, child.is(S_IFDIR)});
} catch (const std::bad_alloc&) {
  // A search will find it, provided that nothing says that it does not exist.
  const std::scoped_lock lock(mutex_);
  gone_until_.erase(child.inode());
  dropped_files_ = true;
  complete_until_ = {};
}

void NameIndex::note_moved(const Node& parent, std::string_view name, const Node& child) {
  remember(parent, name, child);
  const std::scoped_lock lock(mutex_);
  if (walks_ == 0 || !child.is(S_IFDIR)) return;
  if (error_of([&] { moved_.insert(child.inode()); }) != 0) walk_disturbed_ = true;
}

void NameIndex::forget(const Node& node) {
  erase_place(node.inode());
  if_possible([&] { mark_gone(node.inode(), kMemory); });
}

void NameIndex::erase_place(std::uint64_t inode) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.extract(inode);
  if (place && !place.mapped().is_directory) --files_;
}

/// From the root down, in pieces that one system call takes.
std::optional<std::vector<std::string>> NameIndex::path_to(std::uint64_t inode) {
  std::vector<std::string> pieces{"."};
  const std::scoped_lock lock(mutex_);
  for (std::size_t depth = 0; inode != root_.inode(); ++depth) {
    const auto found = places_.find(inode);
    if (found == places_.end() || depth == kMaxDepth) return std::nullopt;
    const std::string& name = found->second.name;
    if (depth == 0) {
      pieces.front() = name;
    } else if (pieces.front().size() + name.size() + 1 < PATH_MAX) {
      pieces.front().insert(0, name + '/');
    } else {
      pieces.insert(pieces.begin(), name);
    }
    inode = found->second.parent;
  }
  return pieces;
}

std::optional<Node> NameIndex::open_known(std::uint64_t inode, bool* denied) {
  const std::optional<std::vector<std::string>> pieces = path_to(inode);
  if (!pieces) return std::nullopt;
  std::optional<Node> node;
  for (const std::string& piece : *pieces) {
    // "." would need the right to search the root.
    Descriptor next =
        piece == "." ? root_.try_open(O_PATH) : (node ? *node : root_).try_descend(piece.c_str());
    if (!next && denied != nullptr) *denied = errno == EACCES;
    if (!next && (is_absence(errno) || errno == EACCES)) return std::nullopt;
    node.emplace(opened(std::move(next)));
  }
  if (node && node->inode() != inode) node.reset();
  return node;
}

bool NameIndex::known_gone(std::uint64_t inode) {
  const std::scoped_lock lock(mutex_);
  const auto found = gone_until_.find(inode);
  return (found != gone_until_.end() && Clock::now() < found->second) ||
         (Clock::now() < complete_until_ && !places_.contains(inode));
}

void NameIndex::mark_gone(std::uint64_t inode, Clock::duration time) {
  const std::scoped_lock lock(mutex_);
  if (gone_until_.size() >= kMaxGone) gone_until_.clear();
  gone_until_[inode] = Clock::now() + time;
}

void NameIndex::record(std::uint64_t inode, Place place) {
  const std::scoped_lock lock(mutex_);
  if (files_ >= options_.max_files + wanted_.size()) {
    files_ -= std::erase_if(places_, [&](const auto& entry) {
      return !entry.second.is_directory && !wanted_.contains(entry.first);
    });
    dropped_files_ = true;
    complete_until_ = {};
  }
  place.seen_in = searches_begun_;
  gone_until_.erase(inode);
  const auto [entry, added] = places_.try_emplace(inode);
  if (!added && !entry->second.is_directory) --files_;
  if (!place.is_directory) ++files_;
  entry->second = std::move(place);
}

void NameIndex::search_step() {
  // Each goes once in a walk, or a client that kept renaming would keep the walk from ending.
  for (const std::uint64_t inode : moved_) {
    if (!requeued_.contains(inode)) unscanned_.push_back(inode);
    requeued_.insert(inode);
  }
  moved_.clear();
  if (unscanned_.empty()) {
    const bool again = walks_ == 0 || (walk_disturbed_ && walks_ < kMaxWalks);
    return again ? start_walk() : end_search();
  }
  try {
    bool denied = false;
    const std::optional<Node> directory = open_known(unscanned_.front(), &denied);
    if (directory) scan(*directory);
    walk_disturbed_ = walk_disturbed_ || (!directory && !denied);
  } catch (const Failure& failure) {
    // A lack of descriptors or a bad disk must not pass for an absence: the step stays to be done.
    // It goes last, so that what is elsewhere can still be found.
    if (!is_out_of_reach(failure.error())) {
      unscanned_.push_back(unscanned_.front());
      unscanned_.pop_front();
      if (++failures_in_a_row_ < unscanned_.size()) return;
      failures_in_a_row_ = 0;
      throw;
    }
  }
  failures_in_a_row_ = 0;
  unscanned_.pop_front();
}

void NameIndex::start_walk() {
  // First, because a walk that began with nothing to scan would find that nothing exists.
  unscanned_.push_back(root_.inode());
  if (walks_++ == 0) {
    const std::scoped_lock lock(mutex_);
    ++searches_begun_;
    dropped_files_ = false;
  }
  walk_start_ = std::chrono::system_clock::now() - kTimeSlack;
  walk_disturbed_ = false;
  requeued_.clear();
}

void NameIndex::scan(const Node& directory) {
  DirectoryReader reader(directory);
  while (const dirent* const entry = reader.next()) {
    if (is_dots(entry->d_name)) continue;
    if (options_.trusts_d_ino && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) {
      record(entry->d_ino, {directory.inode(), entry->d_name});
      continue;
    }
    Descriptor descriptor = directory.try_descend(entry->d_name);
    if (!descriptor && is_absence(errno)) continue;
    const Node child(opened(std::move(descriptor)));
    if (child.is(S_IFDIR) && !options_.is_inside(child)) continue;
    record(child.inode(), {directory.inode(), entry->d_name, 0, child.is(S_IFDIR)});
    if (child.is(S_IFDIR)) unscanned_.push_back(child.inode());
  }
  const statx_timestamp changed = status_of(directory.fd()).stx_ctime;
  if (std::chrono::seconds(changed.tv_sec) + std::chrono::nanoseconds(changed.tv_nsec) >=
      walk_start_.time_since_epoch()) {
    walk_disturbed_ = true;
  }
}

void NameIndex::end_search() {
  walks_ = 0;
  ++searches_ended_;
  last_search_disturbed_ = walk_disturbed_;
  if (walk_disturbed_) return;
  std::vector<std::uint64_t> unseen;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [inode, place] : places_) {
      if (place.seen_in < searches_ended_) unseen.push_back(inode);
    }
  }
  // What is below a directory that cannot be listed was not seen either.
  for (const std::uint64_t inode : unseen) {
    if (bool denied = false; !open_known(inode, &denied) && !denied) erase_place(inode);
  }
  const std::scoped_lock lock(mutex_);
  if (!dropped_files_) complete_until_ = Clock::now() + kMemory;
}

}  // namespace rdmarpc::nfs::posix
