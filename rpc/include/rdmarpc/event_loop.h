#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include <rdmarpc/counters.h>
#include <rdmarpc/export.h>

namespace rdmarpc {

namespace detail {
class Runtime;
}

/// Lets the application's own thread drive clients and servers, which otherwise start a thread
/// each.
///
/// Threads: the thread that creates it is "the loop's thread" of everything on it, and alone calls
/// these functions. Other threads' calls are served only while it keeps calling progress().
class RDMARPC_API EventLoop {
 public:
  /// `poll_time` is how long a waiting progress() spins after the last event before it sleeps.
  /// Throws std::system_error if the process is out of descriptors.
  explicit EventLoop(std::chrono::microseconds poll_time = {});
  /// For simulators, which bring their own clock, random source and provider.
  explicit EventLoop(std::shared_ptr<detail::Runtime> runtime) : runtime_(std::move(runtime)) {}

  /// For poll or epoll: readable when progress() has work, or when next_timeout() has shrunk.
  [[nodiscard]] int descriptor() const;
  /// When progress() is next due, if the descriptor stays quiet.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> next_timeout() const;
  /// The same as poll() takes it: rounded up, and -1 for never.
  [[nodiscard]] int next_timeout_ms() const;
  /// Does the work that is ready, after waiting up to `max_wait` for some. Callbacks and handlers
  /// run inside, and must not call it.
  void progress(std::chrono::nanoseconds max_wait = {});

  [[nodiscard]] TransportCounters counters() const;

 private:
  friend class detail::Runtime;
  std::shared_ptr<detail::Runtime> runtime_;
};

}  // namespace rdmarpc
