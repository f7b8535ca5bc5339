// A type for coroutines that await calls. Any other framework's task works too.
#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include <rdmarpc/event_loop.h>

namespace rdmarpc {

namespace detail {

template <typename T>
class TaskResult {
 public:
  void return_value(T value) { value_.emplace(std::move(value)); }
  T take_value() { return *std::move(value_); }  // NOLINT(*-optional-access): it has returned.

 private:
  std::optional<T> value_;
};

// NOLINTBEGIN(*-to-static): the compiler calls these on an instance.
template <>
class TaskResult<void> {
 public:
  void return_void() {}
  void take_value() {}
};

/// A coroutine that starts at once, and frees itself.
struct Detached {
  struct promise_type : TaskResult<void> {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void unhandled_exception() { std::terminate(); }
  };
};
// NOLINTEND(*-to-static)

/// Lets a coroutine start some jobs and wait for them. Whoever ends last goes on: so jobs that end
/// at once use no stack, however many are awaited in turn.
class Rendezvous {
 public:
  void expect(std::size_t jobs, std::coroutine_handle<> waiter) {
    waiter_ = waiter;
    left_ = jobs + 1;
  }
  /// For the waiter, once it has started them all. It, and this, may be gone when that is true.
  bool must_wait() { return --left_ != 0; }
  void end_job() {
    if (--left_ == 0) waiter_.resume();
  }

 private:
  std::coroutine_handle<> waiter_;
  std::atomic<std::size_t> left_ = 0;
};

}  // namespace detail

/// A coroutine that runs when it is awaited, started or waited for. Its exception goes to whoever
/// awaits it or waits for it. Take its parameters by value, unless what they refer to outlives it.
///
/// Threads: it runs on the caller's until its first call, and then on that client's.
template <typename T = void>
class [[nodiscard]] Task {
 public:
  // NOLINTBEGIN(*-to-static): the compiler calls these on an instance.
  struct promise_type : detail::TaskResult<T> {
    struct End : std::suspend_always {
      void await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        self.promise().ended.end_job();
      }
    };
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    End final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }

    detail::Rendezvous ended;
    std::exception_ptr exception;
  };
  [[nodiscard]] bool await_ready() const { return false; }
  // NOLINTEND(*-to-static)

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() { destroy(); }

  bool await_suspend(std::coroutine_handle<> waiter) {
    detail::Rendezvous& ended = handle_.promise().ended;
    ended.expect(1, waiter);
    handle_.resume();
    return ended.must_wait();
  }
  T await_resume() {
    if (handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    return handle_.promise().take_value();
  }

  /// Lets it run on by itself. As in a thread, an exception ends the program.
  void start() && { detach(std::move(*this)); }
  /// Blocks until it has ended. Not for a client's or a server's thread.
  T wait() && { return std::move(*this).as_future().get(); }
  /// The same for the thread of the `loop` that its clients run on, which it drives meanwhile.
  T wait(EventLoop& loop) && {
    using namespace std::chrono_literals;
    std::future<T> outcome = std::move(*this).as_future();
    while (outcome.wait_for(0s) != std::future_status::ready) loop.progress(10ms);
    return outcome.get();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  void destroy() {
    if (handle_) std::exchange(handle_, {}).destroy();
  }

  static detail::Detached detach(Task task) { co_await task; }

  static detail::Detached fulfil(Task task, std::promise<T> promise) {
    try {
      // The task's parameters are destroyed before the waiter goes on.
      if constexpr (std::is_void_v<T>) {
        co_await task;
        task.destroy();
        promise.set_value();
      } else {
        T value = co_await task;
        task.destroy();
        promise.set_value(std::move(value));
      }
    } catch (...) {
      task.destroy();
      promise.set_exception(std::current_exception());
    }
  }

  std::future<T> as_future() && {
    std::promise<T> promise;
    std::future<T> outcome = promise.get_future();
    fulfil(std::move(*this), std::move(promise));
    return outcome;
  }

  Handle handle_;
};

namespace detail {

// NOLINTBEGIN(misc-const-correctness): it does not see that co_await changes its operand.
class AllTasks : public std::suspend_always {
 public:
  explicit AllTasks(std::vector<Task<>>& tasks) : tasks_(&tasks), failures_(tasks.size()) {}

  bool await_suspend(std::coroutine_handle<> waiter) noexcept {
    ended_.expect(tasks_->size(), waiter);
    for (std::size_t i = 0; i < tasks_->size(); ++i) run(i);
    return ended_.must_wait();
  }
  void await_resume() const {
    for (const std::exception_ptr& failure : failures_) {
      if (failure) std::rethrow_exception(failure);
    }
  }

 private:
  Detached run(std::size_t index) {
    Task<>& task = (*tasks_)[index];
    try {
      co_await task;
    } catch (...) {
      failures_[index] = std::current_exception();
    }
    ended_.end_job();
  }

  std::vector<Task<>>* tasks_;
  std::vector<std::exception_ptr> failures_;
  Rendezvous ended_;
};

}  // namespace detail

/// Runs the tasks side by side. It ends when all have, with the first one's exception, if any.
inline Task<> when_all(std::vector<Task<>> tasks) {
  detail::AllTasks all(tasks);
  co_await all;
}
// NOLINTEND(misc-const-correctness)

}  // namespace rdmarpc
