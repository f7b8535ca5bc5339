#include "nfs/client/job.h"

#include <condition_variable>

#include "nfs/client/mount_core.h"

namespace rdmarpc::nfs::detail {
namespace {

using namespace std::chrono_literals;

/// A name that has moved or gone since it was cached gives one of these.
bool may_be_outdated(const Error& error) {
  constexpr std::array kCodes{ESTALE, ENOENT, ENOTDIR};
  return error.kind == ErrorKind::kFailed && std::ranges::count(kCodes, error.code.value()) > 0;
}

}  // namespace

/// A coroutine that starts at once, and frees itself.
struct Job::Runner {
  // NOLINTBEGIN(*-to-static): the compiler calls these on an instance.
  struct promise_type : RecycledFrame {
    Runner get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  // NOLINTEND(*-to-static)
};

OperationId Job::id() {
  OperationId id;
  id.job_ = is_pooled_ ? this : nullptr;
  id.serial_ = serial_;
  return id;
}

void Job::cancel(OperationId id) {
  if (id.job_ == nullptr) return;
  Job& job = *id.job_;
  const std::scoped_lock lock(job.mutex_);
  if (job.serial_ != id.serial_) return;
  job.is_cancelled_ = true;
  for (const std::optional<CallId>& call : job.calls_) {
    if (call) job.mount_->client.cancel(*call);
  }
}

void Job::start(Done done) {
  done_ = std::move(done);
  if (timeout_) began_ = Clock::now();
  Client& client = mount_->client;
  const Whereabouts here = client.whereabouts();
  if (here == Whereabouts::kOnLoop || here == Whereabouts::kInCallback) {
    run(true);
    return;
  }
  client.call(client.pause(0s), [this](const Result<Reply>& arrived) {
    try {
      arrived ? static_cast<void>(run(false)) : finish(arrived.error());
    } catch (const std::bad_alloc&) {
      finish(current_error());
    }
  });
}

Job::Runner Job::run(bool is_inside_start) {
  Result<Value> outcome;
  try {
    outcome = co_await body_(*this).result();
    if (!outcome && has_used_cache_ && may_be_outdated(outcome.error())) {
      trusts_cache_ = false;
      outcome = co_await body_(*this).result();
    }
    if (!outcome && has_answer_ && !outcome.error().may_have_run) {
      Error error = outcome.error();
      error.may_have_run = true;
      outcome = std::move(error);
    }
  } catch (...) {
    outcome = current_error();
  }
  try {
    if (is_inside_start && !has_waited_) {
      Client& client = mount_->client;
      std::ignore = co_await client.async_call(client.pause(0s));
    }
  } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): early is better than never.
  }
  finish(std::move(outcome));
}

void Job::finish(Result<Value> outcome) noexcept {
  Done done = std::move(done_);
  const std::shared_ptr<MountCore> mount = Jobs::give_back(*this);
  done(std::move(outcome));
}

std::optional<std::chrono::nanoseconds> Job::time_left() const {
  if (!timeout_) return std::nullopt;
  return std::max(*timeout_, 0ns) - (Clock::now() - began_);
}

void Job::check_wanted() {
  if (is_cancelled_) throw Exception({ErrorKind::kCancelled, "the operation was cancelled"});
  if (time_left().value_or(1ns) <= 0ns)
    throw Exception({ErrorKind::kTimedOut, "the operation did not end in time"});
}

std::size_t Job::begin_call(CallId id) {
  const std::scoped_lock lock(mutex_);
  check_wanted();
  auto place = std::ranges::find_if(calls_, [](const auto& call) { return !call; });
  if (place == calls_.end()) place = calls_.emplace(calls_.end());
  *place = id;
  return static_cast<std::size_t>(place - calls_.begin());
}

void Job::end_call(std::size_t place, bool was_answered) {
  has_waited_ = true;
  has_answer_ = has_answer_ || was_answered;
  const std::scoped_lock lock(mutex_);
  calls_[place].reset();
}

Jobs::Lease Jobs::take(std::shared_ptr<MountCore> mount, Job::Body body) {
  Job* job = nullptr;
  if (mount->client.whereabouts() == Whereabouts::kInChild) {
    // The parent's jobs are behind a lock that may be held for ever.
    job = std::make_unique<Job>().release();
    job->is_pooled_ = false;
  } else {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      all_.push_back(std::make_unique<Job>());
      idle_.reserve(all_.capacity());
      idle_.push_back(all_.back().get());
    }
    job = idle_.back();
    idle_.pop_back();
  }
  job->mount_ = std::move(mount);
  job->body_ = std::move(body);
  return Lease(job);
}

// NOLINTNEXTLINE(*-exception-escape): take() has reserved the room.
std::shared_ptr<MountCore> Jobs::give_back(Job& job) noexcept {
  if (!job.is_pooled_) return std::move(std::unique_ptr<Job>(&job)->mount_);
  {
    const std::scoped_lock lock(job.mutex_);
    ++job.serial_;
    job.is_cancelled_.store(false, std::memory_order_relaxed);
  }
  job.body_ = {};
  job.done_ = {};
  job.timeout_.reset();
  job.has_waited_ = job.has_answer_ = job.has_used_cache_ = false;
  job.trusts_cache_ = true;
  std::shared_ptr<MountCore> mount = std::move(job.mount_);
  const std::scoped_lock lock(mount->jobs.mutex_);
  mount->jobs.idle_.push_back(&job);
  return mount;
}

void PendingJob::Release::operator()(Job* job) const { Jobs::give_back(*job); }
void PendingJob::set_timeout(std::chrono::nanoseconds time) { job_->set_timeout(time); }
OperationId PendingJob::id() const { return job_->id(); }

void PendingJob::start(Job::Done done) {
  // This object may be gone as soon as the job has started.
  Jobs::Lease job = std::move(job_);
  job->start(std::move(done));
  std::ignore = job.release();
}

Result<Value> PendingJob::wait() {
  const Whereabouts here = job_->mount().client.whereabouts();
  if (here == Whereabouts::kInCallback)
    return Error{ErrorKind::kInvalid, "a callback or handler cannot wait for its own loop"};
  std::optional<EventLoop> loop = here == Whereabouts::kOnLoop ? job_->mount().loop : std::nullopt;
  std::mutex mutex;
  std::condition_variable ended;
  std::optional<Result<Value>> outcome;
  start([&](Result<Value> result) {
    const std::scoped_lock lock(mutex);
    outcome = std::move(result);
    ended.notify_one();  // Under the lock, since the waiter destroys this.
  });
  while (loop && !outcome) loop->progress(1h);
  std::unique_lock lock(mutex);
  while (!outcome) ended.wait(lock);
  return *std::move(outcome);
}

}  // namespace rdmarpc::nfs::detail
