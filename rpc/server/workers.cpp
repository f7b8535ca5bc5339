#include "rpc/server/workers.h"

#include "rpc/runtime/thread.h"

namespace rdmarpc::detail {
namespace {

constexpr std::chrono::seconds kWorkerIdleTime{2};
/// So many never end, and keep what handlers have put in thread-local variables.
constexpr std::size_t kLastingWorkers = 8;

}  // namespace

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (retired_.joinable()) retired_.join();
  drop(queue_);
}

void Workers::submit(channel::ServerCall& call, transport::Job job) {
  {
    const std::scoped_lock lock(mutex_);
    if (executor_) {
      executor_([weak = std::weak_ptr(self_)] {
        const std::shared_ptr<Workers*> self = weak.lock();
        if (!self) return;
        std::unique_lock lock((*self)->mutex_);
        if (!(*self)->queue_.empty()) (*self)->run_next(lock);
      });
    } else if (threads_.size() < most_threads_ && running_ + queued_ >= threads_.size()) {
      try {
        start_worker();
      } catch (const std::exception&) {
        if (threads_.empty()) throw;  // Otherwise the job waits for one of those.
      }
    }
    call.handling.work = std::move(job);
    queue_.push_back(call);
    ++queued_;
  }
  has_work_.notify_one();
}

void Workers::start_worker() {
  Threads started(1);
  started.front() = start_thread("rdmarpc-worker", [this, self = started.begin()] { work(self); });
  threads_.splice(threads_.end(), started);
}

/// Not under the lock: dropping a call answers it, which can bring another here.
void Workers::drop(Queue& calls) {
  while (!calls.empty()) std::exchange(transport::pop_front(calls).handling.work, {});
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
      dropped.splice(dropped.end(), queue_, call);
      --queued_;
    }
  }
  drop(dropped);
}

void Workers::cancel() {
  Queue dropped;
  {
    const std::scoped_lock lock(mutex_);
    dropped.swap(queue_);
    queued_ = 0;
  }
  drop(dropped);
}

bool Workers::is_own_thread() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(threads_, std::this_thread::get_id(), &std::thread::get_id) > 0;
}

bool Workers::wait_idle(transport::Duration time) {
  std::unique_lock lock(mutex_);
  return job_ended_.wait_for(lock, time, [&] { return running_ == 0; });
}

void Workers::work(Threads::iterator self) {
  const auto has_news = [&] { return stopping_ || !queue_.empty(); };
  std::unique_lock lock(mutex_);
  while (true) {
    if (threads_.size() <= kLastingWorkers) {
      has_work_.wait(lock, has_news);
    } else if (!has_work_.wait_for(lock, kWorkerIdleTime, has_news)) {
      if (threads_.size() > kLastingWorkers) break;
      continue;
    }
    if (stopping_) return;
    run_next(lock);
  }
  std::thread earlier = std::exchange(retired_, std::move(*self));
  threads_.erase(self);
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

void Workers::run_next(std::unique_lock<std::mutex>& lock) {
  transport::Job job = std::move(transport::pop_front(queue_).handling.work);
  --queued_;
  ++running_;
  lock.unlock();
  std::exchange(job, {})();
  lock.lock();
  --running_;
  job_ended_.notify_all();
}

}  // namespace rdmarpc::detail
