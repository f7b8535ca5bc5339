#include "rpc/client/paths.h"

namespace rdmarpc::detail {

Paths::Paths(const Destination& destination) : size_(destination.addresses.size()), all_(size_) {
  for (std::size_t index = 0; index < all_.size(); ++index) {
    all_[index].address = &destination.addresses[index];
    all_[index].index = index;
  }
}

bool Paths::has_substitute(const Path& path) const {
  return std::ranges::any_of(all_, [&](const Path& other) {
    return &other != &path && !other.is_down && other.connected > 0;
  });
}

bool Paths::are_all_out() const {
  return std::ranges::all_of(all_,
                             [](const Path& path) { return path.is_down && path.connected == 0; });
}

// NOLINTNEXTLINE(*-exception-escape): had_memory() catches all that this can throw.
Error Paths::outage() const noexcept {
  if (std::ranges::any_of(all_, [](const Path& path) { return path.outage.message.empty(); }))
    return {};
  Error all = transport::copy_of(all_.front().outage);
  transport::had_memory([&] {
    for (const Path& path : std::span(all_).subspan(1)) all.message += "; " + path.outage.message;
  });
  return all;
}

std::size_t Paths::waiting_calls() const {
  std::size_t count = 0;
  for (const Path& path : all_) count += path.waiting.size();
  return count;
}

}  // namespace rdmarpc::detail
