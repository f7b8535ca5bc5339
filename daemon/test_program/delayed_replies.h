#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <rdmarpc/function.h>

namespace rdmarpc::test_program {

/// Sends replies when they are due, from a thread of its own. For any thread.
class DelayedReplies {
 public:
  /// With too many waiting already, `reply` is dropped, which answers SYSTEM_ERR.
  void add(std::chrono::milliseconds delay, UniqueFunction<void()> reply);

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<std::chrono::steady_clock::time_point, UniqueFunction<void()>> due_;
  std::jthread thread_;
};

}  // namespace rdmarpc::test_program
