#include "transport/loop/loop.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "proto/ensure.h"

namespace rdmarpc::transport {
namespace {

/// Tasks that keep scheduling tasks must not starve the descriptors.
constexpr int kTaskRounds = 8;
constexpr std::size_t kLeastInboxJobs = 64;

TimePoint later_by(TimePoint start, Duration delay) {
  return delay >= TimePoint::max() - start ? TimePoint::max() : start + delay;
}

/// The loop that this thread has QuietPosts for.
const Loop*& quiet_loop() {
  thread_local const Loop* loop = nullptr;
  return loop;
}

}  // namespace

Loop::QuietPosts::QuietPosts(Loop& loop) : loop_(loop) { quiet_loop() = &loop; }

Loop::QuietPosts::~QuietPosts() {
  quiet_loop() = nullptr;
  loop_.announce_jobs();
}

void Timer::start_at(TimePoint when) {
  stop();
  when_ = when;
  List<Timer>& ordered = loop_.ordered_timers_;
  // Each moves at most once. Those in the tree were started earlier, so they win a tie.
  auto place = ordered.end();
  while (place != ordered.begin() && *this < *std::prev(place)) --place;
  for (; place != ordered.end(); place = ordered.erase(place)) loop_.timers_.insert(*place);
  ordered.push_back(*this);
  if (!loop_.in_turn_ && loop_.first_timer() == this) loop_.wake_outer_loop();
}

void Timer::start(Duration delay) { start_at(loop_.after(delay)); }

bool Watch::tell_epoll(int operation) {
  epoll_event event{.events = events_, .data = {.ptr = this}};
  return epoll_ctl(loop_.epoll_.get(), operation, fd_, &event) == 0;
}

Result<> Watch::start(int fd, std::uint32_t events) {
  stop();
  fd_ = fd;
  events_ = events;
  if (!tell_epoll(EPOLL_CTL_ADD)) {
    fd_ = -1;
    return Error{ErrorKind::kNoResources, "cannot watch a descriptor: " + errno_text()};
  }
  place_ = Place::kInEpoll;
  return {};
}

void Watch::change(std::uint32_t events) {
  if (fd_ < 0 || std::exchange(events_, events) == events) return;
  if (loop_.idle_policy_) loop_.idle_policy_->forget(*this);
  if (is_in_epoll()) {
    ensure(tell_epoll(EPOLL_CTL_MOD));
  } else {
    return_to_epoll();
  }
}

void Watch::stop() {
  if (fd_ < 0) return;
  if (is_in_epoll()) tell_epoll(EPOLL_CTL_DEL);
  place_ = Place::kNowhere;
  lost_.unlink();
  fd_ = -1;
  for (epoll_event& event : loop_.undispatched_) {
    if (event.data.ptr == this) event.data.ptr = nullptr;
  }
  if (loop_.idle_policy_) loop_.idle_policy_->forget(*this);
}

void Watch::leave_epoll() {
  tell_epoll(EPOLL_CTL_DEL);
  place_ = Place::kReadDirectly;
}

void Watch::return_to_epoll() {
  if (place_ != Place::kReadDirectly) return;
  place_ = tell_epoll(EPOLL_CTL_ADD) ? Place::kInEpoll : Place::kNowhere;
  if (place_ == Place::kNowhere) lost_.schedule();
}

Loop::Loop(std::shared_ptr<VirtualClock> clock)
    : clock_(std::move(clock)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  inbox_.reserve(kLeastInboxJobs);
  jobs_.reserve(kLeastInboxJobs);
  // Edge-triggered, so that their counters never have to be read.
  for (const int fd : {wake_.get(), alarm_.get()}) {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
    if (!epoll_ || fd < 0 || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
      throw std::system_error(errno, std::system_category(), "cannot create an event loop");
    }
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
  jobs_.clear();
  tasks_.clear();
  idle_policy_.reset();
  ordered_timers_.clear();
  timers_.clear();
  owner_ = nullptr;
}

void Loop::post(Job job) {
  {
    std::unique_lock lock(inbox_mutex_);
    // NOLINTNEXTLINE(*-use-after-move): a push that fails leaves the job as it is.
    while (!inbox_closed_ && !had_memory([&] { inbox_.push_back(std::move(job)); })) {
      if (is_current()) throw std::bad_alloc();
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
    }
    if (inbox_closed_) return;
    has_jobs_ = true;
  }
  if (promises_to_look_ == 0 || quiet_loop() != this) announce_jobs();
}

void Loop::announce_jobs() {
  {
    // Under the lock, so that an announcement cannot outlast the jobs that it was for.
    const std::scoped_lock lock(inbox_mutex_);
    if (inbox_.empty() || std::exchange(jobs_announced_, true)) return;
  }
  if (!attentive_) wake();
}

TimePoint Loop::after(Duration delay) const { return later_by(now(), delay); }

TimePoint Loop::deadline(Duration delay) const {
  // The coarse clock is behind by a tick, which is at most 10 ms.
  constexpr std::chrono::milliseconds kSlack{20};
  if (clock_ || delay < 100 * kSlack) return after(delay);
  timespec time{};
  if (clock_gettime(CLOCK_MONOTONIC_COARSE, &time) != 0) return after(delay);
  return later_by(TimePoint(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec) + kSlack),
                  delay);
}

namespace {
thread_local int turns_of_thread = 0;  // NOLINT(*-non-const-global-variables)
}

bool Loop::thread_is_in_turn() { return turns_of_thread > 0; }

void Loop::turn(Duration max_wait) {
  ensure(is_current() && !in_turn_);
  in_turn_ = true;
  ++turns_of_thread;
  attentive_.store(true, std::memory_order_relaxed);
  try {
    // Queued work may be what the caller waits for, so return at once; but not twice running.
    const bool worked = run_queued();
    skipped_wait_ = worked && !skipped_wait_ && max_wait > Duration::zero();
    if (!skipped_wait_) {
      wait(worked ? Duration::zero() : max_wait);
      run_timers();
      run_queued();
    }
  } catch (const std::bad_alloc&) {
    keep_unfinished_work();
  } catch (...) {
    keep_unfinished_work();
    end_turn();
    throw;
  }
  end_turn();
}

/// Descriptors need no keeping: epoll reports them again.
void Loop::keep_unfinished_work() {
  tasks_.splice(tasks_.begin(), due_tasks_);
  if (!jobs_.empty()) has_jobs_ = true;
  undispatched_ = {};
}

void Loop::end_turn() {
  in_turn_ = false;
  --turns_of_thread;
  attentive_ = false;
  outer_loop_woken_ = false;
  if (has_queued_work()) wake_outer_loop();
}

int Loop::descriptor() {
  has_outer_loop_ = true;
  if (idle_policy_) idle_policy_->rely_on_epoll();
  wake_outer_loop();
  return epoll_.get();
}

Duration Loop::next_timeout() const {
  if (has_queued_work()) return Duration::zero();
  return next_timer() == TimePoint::max() ? kForever
                                          : std::max(next_timer() - now(), Duration::zero());
}

const Timer* Loop::first_timer() const {
  const Timer* const listed = ordered_timers_.empty() ? nullptr : &ordered_timers_.front();
  return timers_.empty() || (listed != nullptr && *listed < *timers_.begin()) ? listed
                                                                              : &*timers_.begin();
}

TimePoint Loop::next_timer() const {
  const Timer* const first = first_timer();
  return first != nullptr ? first->when_ : TimePoint::max();
}

void Loop::run_jobs() {
  if (jobs_.empty()) {
    const std::scoped_lock lock(inbox_mutex_);
    has_jobs_ = jobs_announced_ = false;
    jobs_.swap(inbox_);
  }
  for (Job& job : jobs_) {
    if (job) std::exchange(job, {})();
  }
  jobs_.clear();
}

bool Loop::run_queued() {
  const bool has_jobs = has_jobs_;
  if (has_jobs) run_jobs();
  const bool worked = has_jobs || !tasks_.empty();
  for (int round = 0; round < kTaskRounds && !tasks_.empty(); ++round) {
    due_tasks_.swap(tasks_);
    while (!due_tasks_.empty()) pop_front(due_tasks_).job_();
  }
  had_event_ = had_event_ || worked;
  return worked;
}

void Loop::run_timers() {
  while (next_timer() <= recent_) {
    auto& timer = const_cast<Timer&>(*first_timer());
    timer.stop();
    timer.job_();
  }
}

/// Between a message and its answer, the loop reads no clock.
void Loop::wait(Duration max_wait) {
  recent_ = now();
  const TimePoint limit = later_by(recent_, max_wait);
  // Looking for work can start a timer, even if it finds none.
  const auto end = [&] { return std::max(recent_, std::min(limit, next_timer())); };
  if (clock_) {
    ensure(end() != TimePoint::max());  // Nothing could ever end the wait.
    if (!has_jobs_) recent_ = clock_->now = end();
    return;
  }
  if (idle_policy_) {
    const IdlePolicy::Outcome outcome = idle_policy_->before_sleep(limit, had_event_);
    had_event_ = outcome == IdlePolicy::Outcome::kFoundWork;
    if (outcome != IdlePolicy::Outcome::kSleep) return;
  }
  attentive_ = false;
  const bool sleeps = !has_jobs_ && end() > recent_;
  if (sleeps) set_alarm(end());
  had_event_ = dispatch_events(sleeps);
}

/// A timeout would make the kernel start and cancel a timer for each wait. This one may ring early,
/// so it is seldom set.
void Loop::set_alarm(TimePoint when) {
  if (when == TimePoint::max() || (alarm_time_ > recent_ && alarm_time_ <= when)) return;
  alarm_time_ = when;
  const auto [seconds, nanoseconds] = std::lldiv(when.time_since_epoch().count(), std::nano::den);
  const itimerspec time{.it_interval = {}, .it_value = {seconds, nanoseconds}};
  ensure(timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &time, nullptr) == 0);
}

bool Loop::dispatch_events(bool sleeps) {
  const int count =
      epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), sleeps ? -1 : 0);
  attentive_.store(true, std::memory_order_relaxed);
  if (sleeps) recent_ = now();
  if (count <= 0) return false;
  undispatched_ = std::span(events_).first(static_cast<std::size_t>(count));
  bool any = false;
  for (const epoll_event& event : undispatched_) {
    auto* const watch = static_cast<Watch*>(event.data.ptr);
    if (watch == nullptr) continue;
    any = true;
    if (idle_policy_ && watch->reader_) idle_policy_->on_ready(*watch);
    watch->handler_(event.events);
  }
  undispatched_ = {};
  return any;
}

void Loop::wake() { eventfd_write(wake_.get(), 1); }

void Loop::wake_outer_loop() {
  if (has_outer_loop_ && !std::exchange(outer_loop_woken_, true)) wake();
}

}  // namespace rdmarpc::transport
