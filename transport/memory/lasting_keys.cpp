#include "transport/memory/lasting_keys.h"

namespace rdmarpc::transport {

LastingKeys::Permit::Permit(std::shared_ptr<LastingKeys> home, Bytes memory)
    : home_(std::move(home)), memory_(memory) {
  const std::scoped_lock lock(home_->mutex_);
  home_->permits_.push_back(*this);
  home_->was_used_ = true;
}

LastingKeys::Permit::~Permit() {
  if (home_->process_.is_inherited()) {
    leave_to_parent(std::move(keys_));
    return;
  }
  // Under the lock, since a connection may free its protection domain once revoke() has returned.
  const std::scoped_lock lock(home_->mutex_);
  keys_.clear();
  unlink();
}

std::optional<std::uint32_t> LastingKeys::key_for(Bytes memory, Holder& holder) {
  if (!was_used_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  for (Permit& permit : permits_) {
    if (!encloses(permit.memory_, memory)) continue;
    auto known = permit.keys_.find(&holder);
    if (known == permit.keys_.end()) {
      known = permit.keys_.emplace(&holder, holder.make_lasting_key(permit.memory_)).first;
    }
    if (known->second) return known->second->value;
  }
  return std::nullopt;
}

void LastingKeys::revoke(const Holder& holder) {
  const std::scoped_lock lock(mutex_);
  for (Permit& permit : permits_) permit.keys_.erase(&holder);
}

}  // namespace rdmarpc::transport
