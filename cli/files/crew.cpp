#include "cli/files/crew.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace rdmarpc::cli {
namespace {

constexpr std::size_t kFewTasks = 8;

/// How many fit the process's limits, with room to spare for the work itself.
std::size_t affordable_threads() {
  constexpr rlim_t kMostThreads = 64;
  constexpr rlim_t kOtherDescriptors = 32;
  constexpr rlim_t kDescriptorsEach = 4;
  constexpr rlim_t kDataEach = rlim_t{32} << 20;        // Its stack, above all.
  constexpr rlim_t kAddressesEach = rlim_t{256} << 20;  // An arena of malloc() too.
  const auto limit = [](auto resource) {
    rlimit found{};
    getrlimit(resource, &found);
    return found.rlim_cur;
  };
  const rlim_t descriptors = std::max(limit(RLIMIT_NOFILE), kOtherDescriptors) - kOtherDescriptors;
  return std::min({kMostThreads, descriptors / kDescriptorsEach, limit(RLIMIT_DATA) / kDataEach,
                   limit(RLIMIT_AS) / kAddressesEach});
}

}  // namespace

Crew::Crew() : most_threads_(affordable_threads()) {}

Crew::~Crew() {
  const std::scoped_lock lock(mutex_);
  is_dismissed_ = true;
  has_task_.notify_all();
}

void Crew::add(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (failure_) return;
  tasks_.push_back(std::move(task));
  if (!is_working_) return;
  hire();
  has_task_.notify_one();
}

void Crew::hire() try {
  while (threads_.size() < most_threads_ && tasks_.size() > kFewTasks + threads_.size()) {
    threads_.emplace_back([this] {
      std::unique_lock lock(mutex_);
      while (!is_dismissed_) has_work() ? run_next(lock) : has_task_.wait(lock);
    });
  }
} catch (const std::system_error&) {
  most_threads_ = threads_.size();  // The system gives no more, and fewer will do.
}

void Crew::run_next(std::unique_lock<std::mutex>& lock) {
  // Neighbours are mostly in one directory, and would wait for each other at its lock.
  if (!threads_.empty()) std::swap(tasks_.front(), tasks_[random_() % tasks_.size()]);
  const std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  ++running_;
  lock.unlock();
  std::exception_ptr failure;
  try {
    task();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (!failure_) failure_ = failure;
  if (failure_) tasks_.clear();
  if (--running_ == 0) is_idle_.notify_one();
}

void Crew::finish() {
  std::unique_lock lock(mutex_);
  hire();
  is_working_ = true;
  has_task_.notify_all();
  while (running_ > 0 || !tasks_.empty()) has_work() ? run_next(lock) : is_idle_.wait(lock);
  is_working_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace rdmarpc::cli
