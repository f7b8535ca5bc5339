#include "nfs/fs/posix/path_hints.h"

#include "nfs/fs/posix/failure.h"

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::size_t kMostShardBytes = std::size_t{512} << 10;
/// What a hint takes beside its path.
constexpr std::size_t kHintBytes = 112;

}  // namespace

std::size_t PathHints::find(const Key& key, Path& path) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.paths.find(key);
  if (found == shard.paths.end()) return 0;
  path.at(found->second.copy(path.data(), path.size() - 1)) = '\0';
  return found->second.size();
}

void PathHints::note(const Key& key, std::string_view path) {
  if (path.size() >= Path().size()) return;
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  if (const auto found = shard.paths.find(key); found != shard.paths.end()) {
    if (found->second == path) return;
    shard.bytes -= kHintBytes + found->second.size();
    shard.paths.erase(found);
  }
  // A hint that is lost costs one slower call, so nothing cleverer is needed.
  if (shard.bytes >= kMostShardBytes) {
    shard.paths.clear();
    shard.bytes = 0;
  }
  if_possible([&] {
    shard.paths.emplace(key, path);
    shard.bytes += kHintBytes + path.size();
  });
}

void PathHints::forget(const Key& key) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  if (const auto hint = shard.paths.extract(key)) shard.bytes -= kHintBytes + hint.mapped().size();
}

}  // namespace rdmarpc::nfs::posix
