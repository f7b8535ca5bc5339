#include "rpc/server/workers.h"

#include "rpc/runtime/thread.h"

namespace rdmarpc::detail {
namespace {

using namespace std::chrono_literals;

constexpr transport::Duration kWorkerIdleTime = 2s;
/// A job is slow from here on, where waking a thread for it adds only about a tenth.
constexpr transport::Duration kSlowJob = 40us;
/// The longest that a call waits behind a quick one that has blocked is about twice this.
constexpr transport::Duration kWatchPeriod = 1ms;
/// While no further worker can start.
constexpr transport::Duration kRetryPeriod = 100ms;
/// The peer can then work on the first replies while a long queue is still being emptied.
constexpr int kMostQuietReplies = 32;

}  // namespace

Workers::Workers(transport::Loop& loop, std::shared_ptr<WorkerQuota> quota,
                 std::function<void(transport::Job)> executor)
    : loop_(loop),
      quota_(std::move(quota)),
      executor_(std::move(executor)),
      hand_over_(loop, [this] { hand_over(); }),
      watch_(loop, [this] { check_progress(); }) {}

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (Sleeper& sleeper : sleepers_) sleeper.alarm.notify_one();
  }
  for (std::thread& thread : threads_) thread.join();
  if (retired_.joinable()) retired_.join();
  drop(queue_);
}

void Workers::submit(channel::ServerCall& call, channel::Pace& pace, transport::Job job) {
  const std::scoped_lock lock(mutex_);
  if (executor_) {
    executor_([weak = std::weak_ptr(self_)] {
      const std::shared_ptr<Workers*> self = weak.lock();
      if (!self) return;
      Lock held((*self)->mutex_);
      if (!(*self)->queue_.empty()) (*self)->run_next(held);
    });
  } else {
    if (threads_.empty()) start_worker();
    hand_over_.schedule();
  }
  call.handling.work = {std::move(job), &pace, pace.is_slow()};
  queue_.push_back(call);
  ++queued_;
  if (call.handling.work.is_slow) ++queued_slow_;
}

void Workers::count_out(const channel::ServerCall& call) {
  --queued_;
  if (call.handling.work.is_slow) --queued_slow_;
}

/// Runs once in a turn that has brought calls.
void Workers::hand_over() {
  Lock lock(mutex_);
  if (queued_ == 0) return;
  const std::size_t wanted = queued_slow_ + (queued_ > queued_slow_ ? 1 : 0);
  const std::size_t lacking = wanted - std::min(wanted, awake_ - running_slow_);
  // One call alone cannot be held up by another.
  const bool needs_watch = queued_ + running_ > 1;
  if (needs_watch && !watching_) {
    taken_before_ = taken_;
    set_watching(true);
  }
  rouse(lock, lacking);
}

void Workers::check_progress() {
  Lock lock(mutex_);
  const std::uint64_t taken = taken_ - std::exchange(taken_before_, taken_);
  if (queued_ == 0) {
    set_short(false);
    return set_watching(false);
  }
  // If the queue has stopped, each call needs a worker. If it only moves slowly, one more helps.
  const std::size_t wanted = taken == 0 ? queued_ : static_cast<std::size_t>(queued_ > taken);
  const bool has_enough = rouse(lock, wanted - std::min(wanted, awake_ - running_));
  set_short(!has_enough && threads_.size() < quota_->share());
  set_watching(has_enough || taken > 0);
  if (!watching_) watch_.start(kRetryPeriod);
}

void Workers::set_short(bool is_short) {
  if (std::exchange(is_short_, is_short) != is_short) quota_->count_short_loop(is_short);
}

void Workers::set_watching(bool watching) {
  if (std::exchange(watching_, watching) != watching) loop_.promise_to_look(watching);
  watching ? watch_.start(kWatchPeriod) : watch_.stop();
}

bool Workers::rouse(Lock& lock, std::size_t count) {
  // The first may run at once, and leave the others nothing to do.
  for (; count > 0 && queued_ > 0; --count) {
    if (!sleepers_.empty()) {
      const std::shared_ptr<Sleeper> sleeper = transport::pop_front(sleepers_).shared_from_this();
      ++awake_;
      lock.unlock();
      sleeper->alarm.notify_one();
      lock.lock();
      continue;
    }
    if (quota_->is_too_many(threads_.size() + 1) || !quota_->take()) return false;
    try {
      start_worker();
    } catch (const std::exception&) {
      quota_->give_back();
      return false;  // The calls wait for the workers that there are.
    }
  }
  return true;
}

void Workers::start_worker() {
  Threads started(1);
  started.front() = start_thread(
      "rdmarpc-worker", [this, self = started.begin(), sleeper = std::make_shared<Sleeper>()] {
        work(self, *sleeper);
      });
  threads_.splice(threads_.end(), started);
  ++awake_;
}

/// Not under the lock: dropping a call answers it, which can bring another here.
void Workers::drop(Queue& calls) {
  while (!calls.empty()) std::exchange(transport::pop_front(calls).handling.work.job, {});
}

void Workers::drop_orphans(std::size_t keep) {
  Queue dropped;
  {
    const std::scoped_lock lock(mutex_);
    if (queued_ <= keep) return;
    std::size_t orphans = 0;
    for (auto next = queue_.begin(); next != queue_.end();) {
      const auto call = next++;
      if (call->channel != nullptr || ++orphans <= keep) continue;
      count_out(*call);
      dropped.splice(dropped.end(), queue_, call);
    }
  }
  drop(dropped);
}

void Workers::cancel() {
  Queue dropped;
  {
    const std::scoped_lock lock(mutex_);
    dropped.swap(queue_);
    queued_ = queued_slow_ = 0;
  }
  drop(dropped);
  hand_over_.unlink();
  set_short(false);
  set_watching(false);
}

bool Workers::is_own_thread() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(threads_, std::this_thread::get_id(), &std::thread::get_id) > 0;
}

bool Workers::wait_idle(transport::Duration time) {
  Lock lock(mutex_);
  return job_ended_.wait_for(lock, time, [&] { return running_ == 0; });
}

void Workers::work(Threads::iterator self, Sleeper& sleeper) {
  Lock lock(mutex_);
  do {
    while (!queue_.empty() && !stopping_ && !must_yield()) run_batch(lock);
  } while (sleep(lock, sleeper));
  if (stopping_) return;
  quota_->give_back();
  std::thread earlier = std::exchange(retired_, std::move(*self));
  threads_.erase(self);
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

/// Whether this worker should end, so that another loop can have one. It leaves calls in the queue
/// only to workers that are awake.
bool Workers::must_yield() const {
  return quota_->is_too_many(threads_.size()) && (queue_.empty() || sleepers_.empty());
}

bool Workers::sleep(Lock& lock, Sleeper& sleeper) {
  --awake_;
  if (!queue_.empty() || must_yield()) return false;
  sleepers_.push_front(sleeper);
  const auto is_roused = [&] { return stopping_ || !sleeper.is_linked(); };
  const auto is_spare = [&] { return threads_.size() > quota_->lasting(); };
  const bool ends =
      is_spare() && !sleeper.alarm.wait_for(lock, kWorkerIdleTime, is_roused) && is_spare();
  if (!ends) sleeper.alarm.wait(lock, is_roused);
  sleeper.unlink();
  return !ends && !stopping_;
}

/// Runs jobs until their replies should wait no longer.
void Workers::run_batch(Lock& lock) {
  {
    const transport::Loop::QuietPosts replies(loop_);
    for (int count = 1; !run_next(lock) && count < kMostQuietReplies; ++count) {
      if (queue_.empty() || stopping_ || queue_.front().handling.work.is_slow) break;
    }
    lock.unlock();  // The loop may run as soon as it is woken.
  }
  lock.lock();
}

bool Workers::run_next(Lock& lock) {
  channel::ServerCall& call = transport::pop_front(queue_);
  count_out(call);
  auto [job, pace, is_slow] = std::move(call.handling.work);
  ++taken_;
  ++running_;
  if (is_slow) ++running_slow_;
  lock.unlock();
  const transport::TimePoint start = loop_.now();
  std::exchange(job, {})();
  const bool was_slow = loop_.now() - start >= kSlowJob;
  pace->note(was_slow);
  lock.lock();
  if (is_slow) --running_slow_;
  if (--running_ == 0) job_ended_.notify_all();
  return was_slow;
}

}  // namespace rdmarpc::detail
