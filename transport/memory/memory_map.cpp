#include "transport/memory/memory_map.h"

#include <sys/eventfd.h>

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
  for (const int signal : map_->signals_) eventfd_write(signal, 1);
}

MemoryMap::Watcher::Watcher(Loop& loop, std::shared_ptr<MemoryMap> map, Job on_removal)
    : map_(std::move(map)),
      watch_(loop, [this, on_removal = std::move(on_removal)](std::uint32_t) mutable {
        eventfd_t removals = 0;
        eventfd_read(signal_.get(), &removals);
        on_removal();
      }) {}

MemoryMap::Watcher::~Watcher() {
  const std::scoped_lock lock(map_->mutex_);
  std::erase(map_->signals_, signal_.get());
}

Result<> MemoryMap::Watcher::start() {
  signal_ = Descriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!signal_) return Error{ErrorKind::kNoResources, errno_text()};
  const std::scoped_lock lock(map_->mutex_);
  map_->signals_.push_back(signal_.get());
  return watch_.start(signal_.get(), EPOLLIN);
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
