#include "daemon/test_program/delayed_replies.h"

namespace rdmarpc::test_program {
namespace {

/// Requests outlive their connections, so credits alone do not bound them.
constexpr std::size_t kMaxWaiting = 16384;

}  // namespace

void DelayedReplies::add(std::chrono::milliseconds delay, UniqueFunction<void()> reply) {
  const std::scoped_lock lock(mutex_);
  if (due_.size() >= kMaxWaiting) return;
  due_.emplace(std::chrono::steady_clock::now() + delay, std::move(reply));
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  changed_.notify_one();
}

void DelayedReplies::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !due_.empty(); }) && !stop.stop_requested()) {
    const auto first = due_.begin()->first;
    const bool overtaken =
        changed_.wait_until(lock, stop, first, [&] { return due_.begin()->first < first; });
    if (!overtaken && !stop.stop_requested()) due_.extract(due_.begin()).mapped()();
  }
}

}  // namespace rdmarpc::test_program
