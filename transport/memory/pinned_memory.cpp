#include "transport/memory/pinned_memory.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

namespace rdmarpc::transport {

PinnedMemory::Share& PinnedMemory::Share::operator=(Share&& other) noexcept {
  std::swap(home_, other.home_);
  std::swap(bytes_, other.bytes_);
  std::swap(use_, other.use_);
  return *this;
}

PinnedMemory::Share::~Share() {
  if (!home_) return;
  const std::scoped_lock lock(home_->mutex_);
  home_->used_for(use_) -= bytes_;
}

void PinnedMemory::set_limit(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes > 0 ? bytes : UINT64_MAX;
}

Result<PinnedMemory::Share> PinnedMemory::take(std::uint64_t bytes, Use use) {
  const std::scoped_lock lock(mutex_);
  const bool is_for_connection = use == Use::kConnection;
  std::uint64_t most = is_for_connection ? limit_ / 2 : limit_;
  if (use == Use::kKept) most /= 4;
  if (total() + bytes > limit_ || used_for(use) + bytes > most) {
    return Error{
        ErrorKind::kNoResources,
        fmt::format("cannot pin {} more bytes: the limit on pinned memory is {} bytes{}", bytes,
                    limit_, is_for_connection ? ", of which connections may have half" : "")};
  }
  used_for(use) += bytes;
  Share share;
  share.home_ = shared_from_this();
  share.bytes_ = bytes;
  share.use_ = use;
  return share;
}

std::uint64_t PinnedMemory::bytes() const {
  const std::scoped_lock lock(mutex_);
  return total();
}

std::uint64_t PinnedMemory::total() const { return std::reduce(used_.begin(), used_.end()); }

}  // namespace rdmarpc::transport
