#include "nfs/fs/posix/path_hints.h"

#include "nfs/fs/posix/failure.h"

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::size_t kMostRecentBytes = std::size_t{256} << 10;
/// What a hint takes beside its path.
constexpr std::size_t kHintBytes = 112;

}  // namespace

void PathHints::Shard::erase(const Key& key) {
  if (const auto hint = recent.extract(key)) recent_bytes -= kHintBytes + hint.mapped().size();
  older.erase(key);
}

void PathHints::Shard::make_room(std::size_t path_bytes) {
  if (recent_bytes >= kMostRecentBytes) {
    older.swap(recent);
    recent.clear();
    recent_bytes = 0;
  }
  recent_bytes += kHintBytes + path_bytes;
}

std::size_t PathHints::find(const Key& key, Path& path) {
  const auto copy_out = [&](const std::string& known) {
    path.at(known.copy(path.data(), path.size() - 1)) = '\0';
    return known.size();
  };
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  if (const auto found = shard.recent.find(key); found != shard.recent.end()) {
    return copy_out(found->second);
  }
  auto hint = shard.older.extract(key);
  if (!hint) return 0;
  const std::size_t size = copy_out(hint.mapped());
  shard.make_room(size);
  if_possible([&] { shard.recent.insert(std::move(hint)); });
  return size;
}

void PathHints::note(const Key& key, std::string_view path) {
  if (path.size() >= Path().size()) return;
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.recent.find(key);
  if (found != shard.recent.end() && found->second == path) return;
  shard.erase(key);
  shard.make_room(path.size());
  if_possible([&] { shard.recent.emplace(key, path); });
}

void PathHints::forget(const Key& key) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  shard.erase(key);
}

}  // namespace rdmarpc::nfs::posix
