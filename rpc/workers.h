#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "rpc/channel/server_call.h"
#include "transport/fifo.h"

namespace rdmarpc::detail {

/// Threads for handlers that may block. They start when there is work for them, and take it in
/// order. For any thread; its own may not destroy it.
class Workers {
 public:
  explicit Workers(std::uint32_t most_threads) : most_threads_(most_threads) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// `job` owns `call`.
  void submit(const channel::ServerCall& call, transport::Job job);
  /// For the loop's thread. Of the waiting calls whose connection has closed, drops all but `keep`.
  void drop_orphans(std::size_t keep);
  /// Drops the jobs that have not started.
  void cancel();
  [[nodiscard]] bool is_own_thread();
  /// Whether all jobs have ended within `time`.
  bool wait_idle(transport::Duration time);

 private:
  struct Waiting {
    const channel::ServerCall* call = nullptr;
    transport::Job job;
  };

  void work();

  std::uint32_t most_threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable job_ended_;
  transport::Fifo<Waiting> jobs_;
  std::vector<std::thread> threads_;
  std::size_t running_ = 0;
  bool stopping_ = false;
};

}  // namespace rdmarpc::detail
