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
constexpr auto kLongMemory = 24h;  // For a file that was seen to lose its last name.
constexpr std::size_t kMaxGone = 65536;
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
  const bool was_seen = !known_gone(inode, true) && read_likely_directories(inode);
  if (std::optional<Node> node = was_seen ? open_known(inode) : std::nullopt) return node;
  while (true) {
    const bool gone = known_gone(inode, was_seen);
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
  record(child.number(), {parent.number(), std::string(name), 0, child.is(S_IFDIR)});
} catch (const std::bad_alloc&) {
  // A search will find it, provided that nothing says that it does not exist.
  const std::scoped_lock lock(mutex_);
  gone_until_.erase(child.number());
  dropped_files_ = true;
  complete_until_ = {};
}

void NameIndex::note_moved(const Node& parent, std::string_view name, const Node& child) {
  remember(parent, name, child);
  const std::scoped_lock lock(mutex_);
  if (walks_ == 0 || !child.is(S_IFDIR)) return;
  if (error_of([&] { moved_.insert(child.number()); }) != 0) walk_disturbed_ = true;
}

void NameIndex::forget(std::uint64_t inode) {
  erase_place(inode);
  if_possible([&] { mark_gone(inode, kLongMemory); });
}

void NameIndex::erase_place(std::uint64_t inode) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.extract(inode);
  if (place) files_ -= place.mapped().weight();
  contents_.erase(inode);
}

/// From the root down, in pieces that one system call takes.
std::optional<std::vector<std::string>> NameIndex::path_to(std::uint64_t inode) {
  const std::scoped_lock lock(mutex_);
  std::vector<const std::string*> names;
  while (inode != root_.number()) {
    const auto found = places_.find(inode);
    // Outdated places can form a loop.
    if (found == places_.end() || names.size() == places_.size()) return std::nullopt;
    names.push_back(&found->second.name);
    inode = found->second.parent;
  }
  std::vector<std::string> pieces;
  for (; !names.empty(); names.pop_back()) {
    const std::string& name = *names.back();
    if (!pieces.empty() && pieces.back().size() + name.size() + 1 < PATH_MAX) {
      pieces.back().append("/").append(name);
    } else {
      pieces.push_back(name);
    }
  }
  if (pieces.empty()) pieces.emplace_back(".");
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
    node = root_.adopt(opened(std::move(next)));
  }
  if (node && node->number() != inode) node.reset();
  return node;
}

bool NameIndex::read_likely_directories(std::uint64_t inode) {
  std::vector<std::uint64_t> likely;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [directory, contents] : contents_) {
      if (std::ranges::binary_search(contents, static_cast<std::uint32_t>(inode)))
        likely.push_back(directory);
    }
  }
  for (const std::uint64_t number : likely) {
    // The search that follows a failure will meet it again, and judge it.
    if_possible([&] {
      std::deque<std::uint64_t> inner;
      if (const std::optional<Node> directory = open_known(number))
        read_directory(*directory, inner);
    });
  }
  return !likely.empty();
}

bool NameIndex::known_gone(std::uint64_t inode, bool was_seen) {
  const std::scoped_lock lock(mutex_);
  const auto found = gone_until_.find(inode);
  return (found != gone_until_.end() && Clock::now() < found->second) ||
         (!was_seen && Clock::now() < complete_until_ && !places_.contains(inode));
}

void NameIndex::mark_gone(std::uint64_t inode, Clock::duration time) {
  const std::scoped_lock lock(mutex_);
  if (gone_until_.size() >= kMaxGone) gone_until_.clear();
  gone_until_[inode] = Clock::now() + time;
}

void NameIndex::record(std::uint64_t inode, Place place) {
  const std::scoped_lock lock(mutex_);
  if (files_ >= options_.max_files + wanted_.size()) {
    std::erase_if(places_, [&](const auto& entry) {
      const bool goes = !entry.second.is_directory && !wanted_.contains(entry.first);
      if (goes) files_ -= entry.second.weight();
      return goes;
    });
    dropped_files_ = true;
    complete_until_ = {};
  }
  place.seen_in = searches_begun_;
  gone_until_.erase(inode);
  const auto [entry, added] = places_.try_emplace(inode);
  if (!added) files_ -= entry->second.weight();
  files_ += place.weight();
  entry->second = std::move(place);
}

void NameIndex::record_if_useful(std::uint64_t inode, std::uint64_t parent, const char* name) {
  {
    const std::scoped_lock lock(mutex_);
    gone_until_.erase(inode);
    if (files_ >= options_.max_files / 2 && !wanted_.contains(inode) && !places_.contains(inode))
      return;
  }
  record(inode, {parent, name});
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
  unscanned_.push_back(root_.number());
  if (walks_++ == 0) {
    const std::scoped_lock lock(mutex_);
    ++searches_begun_;
    dropped_files_ = false;
  }
  walk_start_ = std::chrono::system_clock::now() - kTimeSlack;
  walk_disturbed_ = false;
  requeued_.clear();
}

NameIndex::Contents NameIndex::read_directory(const Node& directory,
                                              std::deque<std::uint64_t>& inner) {
  Contents contents;
  const auto add_file = [&](std::uint64_t inode, const char* name) {
    contents.push_back(static_cast<std::uint32_t>(inode));
    record_if_useful(inode, directory.number(), name);
  };
  DirectoryReader reader(directory);
  while (const dirent* const entry = reader.next()) {
    if (is_dots(entry->d_name)) continue;
    if (options_.trusts_d_ino && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) {
      add_file(entry->d_ino, entry->d_name);
      continue;
    }
    Descriptor descriptor = directory.try_descend(entry->d_name);
    if (!descriptor && is_absence(errno)) continue;
    const Node child = root_.adopt(opened(std::move(descriptor)));
    if (!child.is(S_IFDIR)) {
      add_file(child.number(), entry->d_name);
    } else if (options_.is_inside(child)) {
      record(child.number(), {directory.number(), entry->d_name, 0, true});
      inner.push_back(child.number());
    }
  }
  return contents;
}

void NameIndex::scan(const Node& directory) {
  Contents contents = read_directory(directory, unscanned_);
  std::ranges::sort(contents);
  contents.shrink_to_fit();
  {
    const std::scoped_lock lock(mutex_);
    contents_[directory.number()].swap(contents);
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
