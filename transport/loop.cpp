#include "transport/loop.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "proto/ensure.h"

namespace rdmarpc::transport {
namespace {

/// Tasks that keep scheduling tasks must not starve the descriptors.
constexpr int kTaskRounds = 8;
/// A spinning loop asks epoll about the other descriptors once in this many polls of the hot one.
constexpr std::uint32_t kSpinsPerEpoll = 32;

int whole_milliseconds(Duration time) {
  const auto bounded = std::clamp<Duration>(time, Duration::zero(), std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(bounded).count());
}

}  // namespace

void Timer::start_at(TimePoint when) {
  stop();
  when_ = when;
  // Deadlines mostly arrive in order.
  if (!loop_.timers_.empty() && *this < *loop_.timers_.rbegin()) {
    loop_.timers_.insert(*this);
  } else {
    loop_.timers_.push_back(*this);
  }
  if (!loop_.in_turn_ && &*loop_.timers_.begin() == this) loop_.wake_outer_loop();
}

void Timer::start(Duration delay) { start_at(loop_.after(delay)); }

Result<> Watch::start(int fd, std::uint32_t events) {
  stop();
  epoll_event event{.events = events, .data = {.ptr = this}};
  if (epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    return Error{ErrorKind::kNoResources, "cannot watch a descriptor: " + errno_text()};
  }
  fd_ = fd;
  events_ = events;
  return {};
}

void Watch::change(std::uint32_t events) {
  if (fd_ < 0 || std::exchange(events_, events) == events) return;
  epoll_event event{.events = events, .data = {.ptr = this}};
  ensure(epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_MOD, fd_, &event) == 0);
}

void Watch::stop() {
  if (fd_ < 0) return;
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, std::exchange(fd_, -1), nullptr);
  for (epoll_event& event : loop_.undispatched_) {
    if (event.data.ptr == this) event.data.ptr = nullptr;
  }
  if (loop_.last_ready_ == this) loop_.last_ready_ = nullptr;
  if (loop_.hot_ == this) loop_.hot_ = nullptr;
}

Loop::Loop(std::shared_ptr<VirtualClock> clock)
    : clock_(std::move(clock)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  // Edge-triggered, so that the counter never has to be read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
  if (!epoll_ || !wake_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wake_.get(), &event) != 0) {
    throw std::system_error(errno, std::system_category(), "cannot create an event loop");
  }
}

void Loop::shut_down() {
  std::vector<Job> dropped;
  {
    const std::scoped_lock lock(inbox_mutex_);
    inbox_closed_ = true;
    dropped.swap(inbox_);
  }
  dropped.clear();
  tasks_.clear();
  timers_.clear();
  owner_ = std::thread::id();
}

void Loop::post(Job job) {
  {
    const std::scoped_lock lock(inbox_mutex_);
    if (inbox_closed_) return;
    inbox_.push_back(std::move(job));
    if (has_jobs_.exchange(true)) return;
  }
  if (!attentive_) wake();
}

TimePoint Loop::after(Duration delay) const {
  const TimePoint start = now();
  return delay >= TimePoint::max() - start ? TimePoint::max() : start + delay;
}

void Loop::turn(Duration max_wait) {
  ensure(is_current() && !in_turn_);
  in_turn_ = true;
  attentive_ = true;
  // Queued work may be what the caller waits for, so return at once; but not twice running.
  const bool worked = run_queued();
  skipped_wait_ = worked && !skipped_wait_ && max_wait > Duration::zero();
  if (!skipped_wait_) {
    wait(worked ? Duration::zero() : std::min(max_wait, next_timeout()));
    run_timers();
    run_queued();
  }
  in_turn_ = false;
  attentive_ = false;
  outer_loop_woken_ = false;
  if (has_jobs_ || !tasks_.empty()) wake_outer_loop();
}

int Loop::descriptor() {
  has_outer_loop_ = true;
  wake_outer_loop();
  return epoll_.get();
}

Duration Loop::next_timeout() const {
  if (has_jobs_ || !tasks_.empty()) return Duration::zero();
  if (timers_.empty() || timers_.begin()->when_ == TimePoint::max()) return kForever;
  return std::max(timers_.begin()->when_ - now(), Duration::zero());
}

bool Loop::run_queued() {
  const bool has_jobs = has_jobs_;
  if (has_jobs) {
    {
      const std::scoped_lock lock(inbox_mutex_);
      has_jobs_ = false;
      jobs_.swap(inbox_);
    }
    for (Job& job : jobs_) std::exchange(job, {})();
    jobs_.clear();
  }
  const bool worked = has_jobs || !tasks_.empty();
  for (int round = 0; round < kTaskRounds && !tasks_.empty(); ++round) {
    List<Task> due;
    due.swap(tasks_);
    while (!due.empty()) pop_front(due).job_();
  }
  if (worked && poll_time_ > Duration::zero()) last_event_ = now();
  return worked;
}

void Loop::run_timers() {
  if (timers_.empty()) return;
  const TimePoint time = now();
  while (!timers_.empty() && timers_.begin()->when_ <= time) {
    Timer& timer = *timers_.begin();
    timer.stop();
    timer.job_();
  }
}

void Loop::wait(Duration max_wait) {
  if (clock_) {
    ensure(max_wait != kForever);  // Nothing could ever end the wait.
    recent_ = clock_->now += max_wait;
    return;
  }
  if (poll_time_ > Duration::zero() && max_wait > Duration::zero()) {
    const TimePoint end = after(max_wait);
    if (spin(std::min(end, last_event_ + poll_time_))) return;
    max_wait = end - now();
  }
  attentive_ = false;
  dispatch_events(has_jobs_ ? 0 : whole_milliseconds(max_wait));
}

bool Loop::spin(TimePoint until) {
  while ((recent_ = now()) < until) {
    const bool direct = hot_ != nullptr && ++spins_ % kSpinsPerEpoll != 0;
    if (has_jobs_ || (direct ? hot_->poller_() : dispatch_events(0))) {
      last_event_ = now();
      return true;
    }
    if (!tasks_.empty()) return true;
  }
  return false;
}

bool Loop::dispatch_events(int timeout_ms) {
  const int count =
      epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), timeout_ms);
  attentive_ = true;
  if (count <= 0) return false;
  recent_ = now();
  undispatched_ = std::span(events_).first(static_cast<std::size_t>(count));
  for (const epoll_event& event : undispatched_) {
    auto* const watch = static_cast<Watch*>(event.data.ptr);
    if (watch == nullptr) continue;
    hot_ = std::exchange(last_ready_, watch) == watch && watch->poller_ ? watch : nullptr;
    watch->handler_(event.events);
  }
  undispatched_ = {};
  if (poll_time_ > Duration::zero()) last_event_ = now();
  return true;
}

void Loop::wake() { eventfd_write(wake_.get(), 1); }

void Loop::wake_outer_loop() {
  if (has_outer_loop_ && !std::exchange(outer_loop_woken_, true)) wake();
}

}  // namespace rdmarpc::transport
