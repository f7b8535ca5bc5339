#include "transport/memory/memory_map.h"

namespace rdmarpc::transport {

MemoryMap::Entry::Entry(std::shared_ptr<MemoryMap> map, Bytes memory) : map_(std::move(map)) {
  const std::scoped_lock lock(map_->mutex_);
  id_ = map_->ranges_.emplace(map_->next_id_++, memory).first->first;
}

MemoryMap::Entry::~Entry() {
  if (map_->process_.is_inherited()) return;
  const std::scoped_lock lock(map_->mutex_);
  map_->ranges_.erase(id_);
  ++map_->generation_;
}

std::optional<MemoryMap::Range> MemoryMap::find(Bytes memory) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, range] : ranges_) {
    if (encloses(range, memory)) return Range{id, range};
  }
  return std::nullopt;
}

bool MemoryMap::contains(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  return ranges_.contains(id);
}

}  // namespace rdmarpc::transport
