#include "cli/files/crew.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace rdmarpc::cli {
namespace {

constexpr long kMostThreads = 64;
constexpr long kDescriptorsForTask = 4;
constexpr long kOtherDescriptors = 32;
constexpr std::size_t kFewTasks = 8;

}  // namespace

Crew::Crew()
    : most_threads_(static_cast<std::size_t>(std::clamp(
          (sysconf(_SC_OPEN_MAX) - kOtherDescriptors) / kDescriptorsForTask, 0L, kMostThreads))) {}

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
