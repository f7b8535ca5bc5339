#include "rpc/runtime/runtime.h"

#include "rpc/runtime/thread.h"
#include "transport/loop/spinner.h"

namespace rdmarpc {
namespace detail {

Error inherited(std::string_view what) {
  Error error = transport::make_error(
      ErrorKind::kInvalid,
      {"this ", what, " was made before fork(), and works only in the parent; make a new one"});
  error.code = std::make_error_code(std::errc::no_child_process);
  return error;
}

Runtime::Runtime(transport::Context context)
    : context_(std::move(context)),
      make_provider_([](transport::Context& shared, const transport::Scheme& scheme) {
        return scheme.make_provider(shared);
      }) {}

Runtime::~Runtime() {
  if (loop().is_inherited()) {
    transport::leave_to_parent(std::move(thread_));
    transport::leave_to_parent(std::move(context_));
    return;
  }
  if (!thread_.joinable()) {
    loop().shut_down();
    return;
  }
  loop().post([stopping = stopping_] { *stopping = true; });
  if (thread_.get_id() == std::this_thread::get_id()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

std::shared_ptr<Runtime> Runtime::choose(EventLoop* loop, std::chrono::microseconds poll_time) {
  if (loop == nullptr) return start(transport::Context(), poll_time);
  if (loop->runtime_->loop().is_inherited()) throw std::logic_error(inherited("loop").message);
  return loop->runtime_;
}

std::shared_ptr<Runtime> Runtime::make_sibling(std::chrono::microseconds poll_time) {
  if (loop().has_virtual_clock()) return shared_from_this();
  transport::Context sibling(nullptr, std::random_device()(), context_.memory);
  sibling.pool = std::make_shared<transport::BufferPool>(sibling.loop, *context_.pool);
  sibling.pinned = context_.pinned;
  return start(std::move(sibling), poll_time);
}

std::shared_ptr<Runtime> Runtime::start(transport::Context context,
                                        std::chrono::microseconds poll_time) {
  auto runtime = std::make_shared<Runtime>(std::move(context));
  transport::spin_before_sleeping(runtime->loop(), poll_time);
  runtime->thread_ =
      start_thread("rdmarpc", [own = runtime->context_.loop, stopping = runtime->stopping_] {
        own->claim();
        while (!*stopping) own->turn(transport::kForever);
        own->shut_down();
      });
  return runtime;
}

std::unique_ptr<transport::Provider> Runtime::make_provider(const transport::Scheme& scheme) {
  return scheme.is_rdma() ? make_provider_(context_, scheme) : nullptr;
}

void Runtime::run_between_callbacks(transport::Job job) {
  if (in_callback()) return loop().post(std::move(job));
  std::promise<void> done;
  std::future<void> finished = done.get_future();
  loop().post([job = std::move(job), done = std::move(done)]() mutable {
    std::exchange(job, {})();  // What it holds is let go before the waiter goes on.
    done.set_value();
  });
  await(std::move(finished));
}

Registration Runtime::register_memory(MutableBytes memory) const {
  if (loop().is_inherited()) return {};
  return Registration(std::make_shared<transport::MemoryMap::Entry>(context_.memory, memory));
}

}  // namespace detail

EventLoop::EventLoop(std::chrono::microseconds poll_time)
    : runtime_(std::make_shared<detail::Runtime>()) {
  runtime_->loop().claim();
  transport::spin_before_sleeping(runtime_->loop(), poll_time);
}

int EventLoop::descriptor() const {
  return runtime_->loop().is_inherited() ? -1 : runtime_->loop().descriptor();
}

std::optional<std::chrono::nanoseconds> EventLoop::next_timeout() const {
  const transport::Duration time = runtime_->loop().next_timeout();
  return time == transport::kForever ? std::nullopt : std::optional(time);
}

int EventLoop::next_timeout_ms() const {
  const std::optional<std::chrono::nanoseconds> time = next_timeout();
  if (!time) return -1;
  const std::int64_t milliseconds = std::chrono::ceil<std::chrono::milliseconds>(*time).count();
  return static_cast<int>(std::min<std::int64_t>(milliseconds, INT32_MAX));
}

void EventLoop::progress(std::chrono::nanoseconds max_wait) {
  if (runtime_->loop().is_inherited()) throw std::logic_error(detail::inherited("loop").message);
  if (!runtime_->loop().is_current() || runtime_->in_callback()) {
    throw std::logic_error("progress() is for the loop's own thread, outside its callbacks");
  }
  runtime_->loop().turn(max_wait);
}

TransportCounters EventLoop::counters() const { return runtime_->context().counters; }

}  // namespace rdmarpc
