#include "daemon/services/nfs/name_index.h"

#include <climits>

#include "daemon/services/nfs/directory_reader.h"

namespace rdmarpc::nfsd {
namespace {

using namespace std::chrono_literals;

/// How long an absence is believed. Someone may move the file back.
constexpr auto kMemory = 60s;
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
  if (known_gone(inode)) return std::nullopt;
  const Wanted wanted(*this, inode);
  const std::uint64_t begun_before = searches_begun_;
  while (true) {
    const std::scoped_lock lock(search_mutex_);
    if (std::optional<Node> node = open_known(inode)) return node;
    if (known_gone(inode)) return std::nullopt;
    if (searches_ended_ > begun_before) {
      mark_gone(inode);
      return std::nullopt;
    }
    search_step();
  }
}

void NameIndex::remember(const Node& parent, std::string_view name, const Node& child) {
  record(child.inode(), {parent.inode(), std::string(name), 0, child.is(S_IFDIR)});
}

void NameIndex::forget(const Node& node) {
  {
    const std::scoped_lock lock(mutex_);
    const auto place = places_.extract(node.inode());
    if (place && !place.mapped().is_directory) --files_;
  }
  mark_gone(node.inode());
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

std::optional<Node> NameIndex::open_known(std::uint64_t inode) {
  const std::optional<std::vector<std::string>> pieces = path_to(inode);
  if (!pieces) return std::nullopt;
  std::optional<Node> node;
  for (const std::string& piece : *pieces) {
    // "." would need the right to search the root.
    Descriptor next =
        piece == "." ? root_.try_open(O_PATH) : (node ? *node : root_).try_descend(piece.c_str());
    if (!next && is_absence(errno)) return std::nullopt;
    node.emplace(opened(std::move(next)));
  }
  if (node && node->inode() != inode) node.reset();
  return node;
}

bool NameIndex::known_gone(std::uint64_t inode) {
  const std::scoped_lock lock(mutex_);
  if (places_.contains(inode)) return false;
  const auto found = gone_until_.find(inode);
  return Clock::now() <
         (found != gone_until_.end() ? std::max(found->second, complete_until_) : complete_until_);
}

void NameIndex::mark_gone(std::uint64_t inode) {
  const std::scoped_lock lock(mutex_);
  if (gone_until_.size() >= kMaxGone) gone_until_.clear();
  if (!places_.contains(inode)) gone_until_[inode] = Clock::now() + kMemory;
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
  if (unscanned_.empty()) {
    const bool again = walks_ == 0 || (walk_disturbed_ && walks_ < kMaxWalks);
    return again ? start_walk() : end_search();
  }
  try {
    const std::optional<Node> directory = open_known(unscanned_.front());
    if (directory) scan(*directory);
    walk_disturbed_ = walk_disturbed_ || !directory;
  } catch (const Failure& failure) {
    // A lack of descriptors or a bad disk must not pass for an absence: the step stays to be done.
    if (failure.status() == NFS3ERR_JUKEBOX || failure.status() == NFS3ERR_IO) throw;
  }
  unscanned_.pop_front();
}

void NameIndex::start_walk() {
  if (walks_++ == 0) {
    const std::scoped_lock lock(mutex_);
    ++searches_begun_;
    dropped_files_ = false;
  }
  walk_start_ = std::chrono::system_clock::now() - kTimeSlack;
  walk_disturbed_ = false;
  unscanned_.push_back(root_.inode());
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
    remember(directory, entry->d_name, child);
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
  const std::scoped_lock lock(mutex_);
  std::erase_if(places_, [&](const auto& entry) {
    const bool unseen = entry.second.seen_in < searches_ended_;
    if (unseen && !entry.second.is_directory) --files_;
    return unseen;
  });
  if (!dropped_files_) complete_until_ = Clock::now() + kMemory;
}

}  // namespace rdmarpc::nfsd
