#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "transport/fifo.h"
#include "transport/loop.h"

namespace rdmarpc::detail {

/// Threads for handlers that may block. They start when there is work for them, and take it in
/// order. For any thread; its own may not destroy it.
class Workers {
 public:
  explicit Workers(std::uint32_t most_threads) : most_threads_(most_threads) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  void submit(transport::Job job);
  /// Drops the jobs that have not started.
  void cancel();
  /// Whether all jobs have ended within `time`, apart from the calling thread's own.
  bool wait_idle(transport::Duration time);

 private:
  void work();

  std::uint32_t most_threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable job_ended_;
  transport::Fifo<transport::Job> jobs_;
  std::vector<std::thread> threads_;
  std::size_t running_ = 0;
  bool stopping_ = false;
};

}  // namespace rdmarpc::detail
