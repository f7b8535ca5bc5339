#pragma once

#include <functional>
#include <future>
#include <thread>

#include <rdmarpc/event_loop.h>
#include <rdmarpc/registration.h>

#include "transport/provider.h"
#include "transport/url.h"

namespace rdmarpc::detail {

/// For a client, server or loop that fork() has copied into this process.
Error inherited(std::string_view what);

/// A loop with its thread, clock, random source, executor and providers: all that a Client or
/// Server takes from outside, and so all that a simulator replaces.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  using ProviderFactory = std::function<std::unique_ptr<transport::Provider>(
      transport::Context&, const transport::Scheme&)>;

  /// Runs a job later on the loop, in the place of a worker.
  using Executor = std::function<void(transport::Job)>;

  /// The loop has no owner yet.
  explicit Runtime(transport::Context context = transport::Context());
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// The application's loop, or a new one with a thread of its own.
  static std::shared_ptr<Runtime> choose(EventLoop* loop, std::chrono::microseconds poll_time);
  /// One more thread, which shares the registered and the pinned memory. In virtual time, it is
  /// this one.
  [[nodiscard]] std::shared_ptr<Runtime> make_sibling(std::chrono::microseconds poll_time);

  transport::Context& context() { return context_; }
  [[nodiscard]] transport::Loop& loop() const { return *context_.loop; }
  void set_providers(ProviderFactory factory) { make_provider_ = std::move(factory); }
  void set_executor(Executor executor) { executor_ = std::move(executor); }
  /// Empty, unless workers are simulated.
  [[nodiscard]] const Executor& executor() const { return executor_; }
  /// Null for tcp://.
  std::unique_ptr<transport::Provider> make_provider(const transport::Scheme& scheme);
  [[nodiscard]] Registration register_memory(MutableBytes memory) const;

  /// Whether the calling thread is inside a callback or handler of this loop.
  [[nodiscard]] bool in_callback() const { return loop().is_current() && loop().in_turn(); }

  /// Runs `function` on the loop's thread, and waits for it.
  template <typename Function>
  auto run(Function function) {
    if (loop().is_current()) return function();
    std::packaged_task<decltype(function())()> task(std::move(function));
    auto result = task.get_future();
    loop().post([task = std::move(task)]() mutable { task(); });
    return result.get();
  }

  /// Runs `job` on the loop, outside every callback. It waits for that unless it is in one.
  void run_between_callbacks(transport::Job job);

  /// Waits for something that the loop will do, and drives the loop if it is this thread's.
  template <typename T>
  T await(std::future<T> future) {
    while (loop().is_current() &&
           future.wait_for(transport::Duration()) != std::future_status::ready) {
      loop().turn(transport::kForever);
    }
    return future.get();
  }

 private:
  static std::shared_ptr<Runtime> start(transport::Context context,
                                        std::chrono::microseconds poll_time);

  transport::Context context_;
  ProviderFactory make_provider_;
  Executor executor_;
  std::shared_ptr<bool> stopping_ = std::make_shared<bool>(false);
  std::thread thread_;
};

}  // namespace rdmarpc::detail
