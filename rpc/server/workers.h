#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "rpc/channel/server_call.h"

namespace rdmarpc::detail {

/// Threads for handlers that may block. They start when there is work for them, take it in order,
/// and all but a few end when they have had none for a while. For any thread; its own may not
/// destroy it.
class Workers {
 public:
  /// With an executor, that runs the jobs, and no thread starts.
  Workers(std::uint32_t most_threads, std::function<void(transport::Job)> executor)
      : most_threads_(most_threads), executor_(std::move(executor)) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  void set_most_threads(std::uint32_t count) {
    const std::scoped_lock lock(mutex_);
    most_threads_ = count;
  }
  /// `job` owns `call`.
  void submit(channel::ServerCall& call, transport::Job job);
  /// For the loop's thread. Of the waiting calls whose connection has closed, drops all but `keep`.
  void drop_orphans(std::size_t keep);
  /// Drops the jobs that have not started.
  void cancel();
  [[nodiscard]] bool is_own_thread();
  /// Whether all jobs have ended within `time`.
  bool wait_idle(transport::Duration time);

 private:
  /// Each call's `work` owns it.
  using Queue = transport::List<channel::ServerCall, channel::OwnerTag>;
  using Threads = std::list<std::thread>;

  static void drop(Queue& calls);
  void start_worker();
  void work(Threads::iterator self);
  void run_next(std::unique_lock<std::mutex>& lock);

  std::uint32_t most_threads_;
  std::function<void(transport::Job)> executor_;
  std::shared_ptr<Workers*> self_ = std::make_shared<Workers*>(this);
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable job_ended_;
  Queue queue_;
  std::size_t queued_ = 0;
  Threads threads_;
  std::thread retired_;  ///< The last that ended. The next to end joins it, which frees its stack.
  std::size_t running_ = 0;
  bool stopping_ = false;
};

}  // namespace rdmarpc::detail
