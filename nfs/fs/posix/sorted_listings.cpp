#include "nfs/fs/posix/sorted_listings.h"

#include <algorithm>

#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/directory_reader.h"
#include "nfs/fs/posix/name_hash.h"

namespace rdmarpc::nfs::posix {
namespace {

using Stretch = SortedListings::Stretch;

constexpr std::size_t kKeptStretches = 4;
constexpr std::size_t kKeptEntries = 16384;
/// More than a page holds.
constexpr std::size_t kPageEntries = 4096;
/// Some FUSE servers leave a directory's times alone, and some have whole seconds.
constexpr std::chrono::seconds kKeepingTime{2};
constexpr std::chrono::seconds kCoarsestTick{2};

/// Of a cookie's two top bits, one is clear so that it is a valid offset. The other is set, so that
/// it is none of the file system's own.
constexpr std::uint64_t kLeastCookie = std::uint64_t{1} << 62;

std::uint64_t cookie_of(std::string_view name) {
  if (is_dots(name)) return kLeastCookie + name.size();
  return kLeastCookie + std::max<std::uint64_t>(hash_of(name) >> 2, 3);
}

bool is_unchanged(const FileStatus& before, const FileStatus& now) {
  const auto facts = [](const FileStatus& status) {
    const Metadata attributes = to_metadata(status);
    return std::tuple(status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
                      attributes.changed, attributes.modified);
  };
  return facts(before) == facts(now);
}

/// Keeps the `most` first.
void cut_short(Stretch& stretch, std::size_t most) {
  if (stretch.entries.size() <= most) return;
  const auto end = stretch.entries.begin() + static_cast<std::ptrdiff_t>(most);
  std::ranges::nth_element(stretch.entries, end, {}, &SortedListings::Entry::cookie);
  stretch.entries.erase(end, stretch.entries.end());
  stretch.is_last = false;
}

void fill(Stretch& stretch, DirectoryReader& reader, std::size_t most) {
  while (const dirent* const entry = reader.next()) {
    const std::uint64_t cookie = cookie_of(entry->d_name);
    if (cookie > stretch.after) stretch.entries.push_back({cookie, entry->d_ino, entry->d_name});
    if (stretch.entries.size() == 2 * most) cut_short(stretch, most);
  }
  cut_short(stretch, most);
  std::ranges::sort(stretch.entries, {}, &SortedListings::Entry::cookie);
}

}  // namespace

std::shared_ptr<const Stretch> SortedListings::after(const Node& directory, std::uint64_t cookie) {
  require(cookie == 0 || cookie / kLeastCookie == 1, ESPIPE);
  DirectoryReader reader(directory);  // This checks the caller's right.
  const auto now = std::chrono::steady_clock::now();
  const auto is_of_directory = [&](const std::shared_ptr<const Stretch>& stretch) {
    return is_unchanged(stretch->directory, directory.status());
  };
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(kept_, [&](const auto& stretch) {
      return now - stretch->read_at > kKeepingTime || (cookie == 0 && is_of_directory(stretch));
    });
    for (const auto& stretch : kept_) {
      if (is_of_directory(stretch) && stretch->after <= cookie &&
          (stretch->is_last || cookie < stretch->entries.back().cookie)) {
        return stretch;
      }
    }
  }
  // A further change within the same tick would not show in its times.
  const bool may_keep = cookie != 0 && to_metadata(directory.status()).changed + kCoarsestTick <
                                           std::chrono::system_clock::now();
  const auto stretch = std::make_shared<Stretch>();
  stretch->after = cookie;
  stretch->directory = directory.status();
  fill(*stretch, reader, may_keep ? kKeptEntries : kPageEntries);
  stretch->read_at = std::chrono::steady_clock::now();
  if (!may_keep) return stretch;
  const std::scoped_lock lock(mutex_);
  if (kept_.size() == kKeptStretches) kept_.pop_back();
  kept_.push_front(stretch);
  return stretch;
}

}  // namespace rdmarpc::nfs::posix
