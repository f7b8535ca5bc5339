#include "nfs/fs/posix/held_files.h"

namespace rdmarpc::nfs::posix {
namespace {

/// A file that a local user removes keeps its space for at most this long.
constexpr std::chrono::seconds kSweepPeriod{2};
constexpr std::chrono::seconds kPauseAfterShortage{1};
/// Files that push each other out sooner than this cost time, and gain nothing.
constexpr std::chrono::milliseconds kShortestHold{100};
/// Asking for it takes a system call.
constexpr std::chrono::milliseconds kAllowancePeriod{1};

/// By what the kernel has cached, so that it asks no server.
bool has_no_name(const Descriptor& file) {
  FileStatus status{};
  return statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_NLINK, &status) == 0 &&
         (status.stx_mask & STATX_NLINK) != 0 && status.stx_nlink == 0;
}

}  // namespace

HeldFiles::HeldFiles(DescriptorAllowance& allowance, Clock::duration lifetime,
                     std::function<void(std::uint64_t)> on_removed)
    : allowance_(allowance),
      lifetime_(lifetime),
      on_removed_(std::move(on_removed)),
      sweeper_([this](const std::stop_token& stop) { sweep(stop); }) {}

void HeldFiles::hold(Node& node, const FileId& id) {
  const Clock::time_point now = Clock::now();
  List closing;
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_number_.find(id.number); known != by_number_.end()) {
    const List::iterator held = known->second;
    held->used_at = now;
    if (held->id == id) return held_.splice(held_.end(), held_, held);
    take_out(held, closing);
  }
  const bool is_full = !held_.empty() && held_.size() >= most_;
  if (now < paused_until_ || (is_full && now - held_.front().used_at < kShortestHold)) return;
  if_possible([&] {
    closing.push_front({id, node.share(), now});
    by_number_.emplace(id.number, closing.begin());
    held_.splice(held_.end(), closing, closing.begin());
    if (held_.size() > 1) return;
    allowance_.count_table(true);
    is_in_use_.notify_one();
  });
  if (now - most_at_ >= kAllowancePeriod) {
    most_ = allowance_.for_each_table();
    most_at_ = now;
  }
  while (held_.size() > most_) take_out(held_.begin(), closing);
}

Descriptor HeldFiles::find(const FileId& id) {
  const std::scoped_lock lock(mutex_);
  const auto known = by_number_.find(id.number);
  if (known == by_number_.end() || known->second->id != id) return {};
  return opened(Descriptor(fcntl(known->second->descriptor->get(), F_DUPFD_CLOEXEC, 0)));
}

void HeldFiles::take_out(List::iterator held, List& closing) {
  by_number_.erase(held->id.number);
  closing.splice(closing.end(), held_, held);
  if (held_.empty()) allowance_.count_table(false);
}

void HeldFiles::release(std::uint64_t number) {
  List closing;
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_number_.find(number); known != by_number_.end()) {
    take_out(known->second, closing);
  }
}

bool HeldFiles::release_all() {
  List closing;
  const std::scoped_lock lock(mutex_);
  paused_until_ = Clock::now() + kPauseAfterShortage;
  while (!held_.empty()) take_out(held_.begin(), closing);
  return !closing.empty();
}

void HeldFiles::release_removed() {
  std::vector<std::pair<std::uint64_t, std::weak_ptr<const Descriptor>>> all;
  {
    const std::scoped_lock lock(mutex_);
    all.reserve(held_.size());
    for (const Held& held : held_) all.emplace_back(held.id.number, held.descriptor);
  }
  for (const auto& [number, weak] : all) {
    const std::shared_ptr<const Descriptor> file = weak.lock();
    if (!file || !has_no_name(*file)) continue;
    on_removed_(number);
    release(number);
  }
}

void HeldFiles::sweep(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      List closing;
      std::unique_lock lock(mutex_);
      is_in_use_.wait(lock, stop, [&] { return !held_.empty(); });
      is_in_use_.wait_for(lock, stop, kSweepPeriod, [] { return false; });
      while (!held_.empty() && Clock::now() - held_.front().used_at >= lifetime_) {
        take_out(held_.begin(), closing);
      }
    }
    if (!stop.stop_requested()) if_possible([&] { release_removed(); });
  }
  release_all();
}

}  // namespace rdmarpc::nfs::posix
