#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace rdmarpc::cli {

/// Runs tasks that mostly wait for a server or a disk, many at a time. A few tasks get no threads,
/// and run in their order.
class Crew {
 public:
  Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// A task may add more. None runs before finish().
  void add(std::function<void()> task);
  /// Returns when all have ended. After an exception no more are begun, and it is thrown here.
  void finish();

 private:
  void hire();
  void run_next(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool has_work() const { return is_working_ && !tasks_.empty(); }

  std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable has_task_;
  std::condition_variable is_idle_;
  std::deque<std::function<void()>> tasks_;
  std::minstd_rand random_{std::random_device()()};
  std::size_t running_ = 0;
  bool is_working_ = false;
  bool is_dismissed_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace rdmarpc::cli
