#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "rpc/channel/server_call.h"
#include "rpc/server/worker_quota.h"

namespace rdmarpc::detail {

/// One loop's threads for handlers that may block. They start when there is work for them, take it
/// in order, and all but a few end when they have had none for a while.
///
/// Waking a thread costs more than most handlers do. So one worker takes all of a turn's quick
/// calls, and wakes the loop once for their replies. A slow call gets a worker of its own. If a
/// call that was thought quick blocks, the loop sees that the queue has stopped, and wakes others.
///
/// For the loop's thread, but for the last two functions. After cancel(), any thread but its own
/// may destroy it.
class Workers {
 public:
  /// With an executor, that runs the jobs, and no thread starts.
  Workers(transport::Loop& loop, std::shared_ptr<WorkerQuota> quota,
          std::function<void(transport::Job)> executor);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// `job` owns `call`. Throws std::system_error if there is no worker, and none can start.
  void submit(channel::ServerCall& call, channel::Pace& pace, transport::Job job);
  /// Of the waiting calls whose connection has closed, drops all but `keep`.
  void drop_orphans(std::size_t keep);
  /// Drops the jobs that have not started.
  void cancel();
  [[nodiscard]] bool is_own_thread();
  /// Whether all jobs have ended within `time`.
  bool wait_idle(transport::Duration time);

 private:
  using Lock = std::unique_lock<std::mutex>;
  /// Each call's `work` owns it.
  using Queue = transport::List<channel::ServerCall, channel::OwnerTag>;
  using Threads = std::list<std::thread>;
  struct Sleeper : transport::ListHook<>, std::enable_shared_from_this<Sleeper> {
    std::condition_variable alarm;
  };

  static void drop(Queue& calls);
  void count_out(const channel::ServerCall& call);
  void hand_over();
  void check_progress();
  void set_short(bool is_short);
  void set_watching(bool watching);
  /// Returns whether it could wake or start that many.
  bool rouse(Lock& lock, std::size_t count);
  void start_worker();

  void work(Threads::iterator self, Sleeper& sleeper);
  [[nodiscard]] bool must_yield() const;
  /// False if the thread is to end.
  bool sleep(Lock& lock, Sleeper& sleeper);
  void run_batch(Lock& lock);
  /// Returns whether the job was slow.
  bool run_next(Lock& lock);

  transport::Loop& loop_;
  std::shared_ptr<WorkerQuota> quota_;
  std::function<void(transport::Job)> executor_;
  std::shared_ptr<Workers*> self_ = std::make_shared<Workers*>(this);
  transport::Task hand_over_;
  transport::Timer watch_;
  bool watching_ = false;
  bool is_short_ = false;           ///< Of its share of the quota.
  std::uint64_t taken_before_ = 0;  ///< At the last check of progress.

  std::mutex mutex_;
  std::condition_variable job_ended_;
  Queue queue_;
  std::size_t queued_ = 0;
  std::size_t queued_slow_ = 0;
  std::uint64_t taken_ = 0;
  Threads threads_;
  std::thread retired_;  ///< The last that ended. The next to end joins it, which frees its stack.
  transport::List<Sleeper> sleepers_;  ///< The last to sleep is woken first: its caches are warm.
  std::size_t awake_ = 0;
  std::size_t running_ = 0;
  std::size_t running_slow_ = 0;
  bool stopping_ = false;
};

}  // namespace rdmarpc::detail
