// The coroutines that operations are made of. All those of one operation run on one thread.
#pragma once

#include <coroutine>

#include <rdmarpc/error.h>

namespace rdmarpc::nfs::detail {

/// A base for promises. Each thread keeps freed frames, so that a warm client allocates none.
struct RecycledFrame {
  static void* operator new(std::size_t size);  // NOLINT(*-new-delete-*): delete takes the size.
  static void operator delete(void* frame, std::size_t size) noexcept;
};

/// For a catch block.
Error current_error() noexcept;

template <typename T>
struct StepOutcome {
  void return_value(Result<T> value) { outcome = std::move(value); }
  Result<T> outcome = Error{};
};

template <>
struct StepOutcome<std::monostate> {
  void return_void() {}
  Result<> outcome;
};

/// It runs when it is awaited or started, and must end before it is destroyed. So it may take
/// references. `co_await step` gives the value or throws, and `co_await step.result()` a Result.
///
/// g++ 12 miscompiles a co_await in a condition, in a ?:, or beside a temporary aggregate that
/// has a destructor. So each one stands in a plain statement.
template <typename T = std::monostate>
class [[nodiscard]] Step {
 public:
  // NOLINTBEGIN(*-to-static): the compiler calls these on an instance.
  struct promise_type : StepOutcome<T>, RecycledFrame {
    struct End : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().waiter;
      }
    };
    Step get_return_object() { return Step(Frame::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    End final_suspend() noexcept { return {}; }
    void unhandled_exception() noexcept { this->outcome = current_error(); }

    std::coroutine_handle<> waiter = std::noop_coroutine();
    bool has_started = false;
  };
  // NOLINTEND(*-to-static)

  Step() = default;
  Step(Step&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Step& operator=(Step&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Step() {
    if (frame_) frame_.destroy();
  }
  explicit operator bool() const { return static_cast<bool>(frame_); }

  /// Lets it run beside the caller, who awaits it later.
  void start() const { start(frame_); }
  [[nodiscard]] auto result() const { return Awaiter{frame_}; }
  auto operator co_await() const { return ThrowingAwaiter{{frame_}}; }

 private:
  using Frame = std::coroutine_handle<promise_type>;

  struct Awaiter {
    /// A step that ends at once suspends nobody, so a loop of them uses no stack.
    [[nodiscard]] bool await_ready() const {
      start(frame);
      return frame.done();
    }
    void await_suspend(std::coroutine_handle<> waiter) const { frame.promise().waiter = waiter; }
    [[nodiscard]] Result<T> await_resume() const { return std::move(frame.promise().outcome); }
    Frame frame;
  };
  struct ThrowingAwaiter : Awaiter {
    // NOLINTNEXTLINE(*-use-nodiscard, *-shadowing-base-method): a step may be run for its effect.
    T await_resume() const { return std::move(this->frame.promise().outcome).value(); }
  };

  explicit Step(Frame frame) : frame_(frame) {}
  static void start(Frame frame) {
    if (!std::exchange(frame.promise().has_started, true)) frame.resume();
  }

  Frame frame_;
};

}  // namespace rdmarpc::nfs::detail
