#include "rpc/workers.h"

#include "rpc/thread.h"

namespace rdmarpc::detail {

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::submit(const channel::ServerCall& call, transport::Job job) {
  {
    const std::scoped_lock lock(mutex_);
    if (executor_) {
      executor_([weak = std::weak_ptr(self_)] {
        const std::shared_ptr<Workers*> self = weak.lock();
        if (!self) return;
        std::unique_lock lock((*self)->mutex_);
        if (!(*self)->jobs_.empty()) (*self)->run_next(lock);
      });
    } else if (threads_.size() < most_threads_ && running_ + jobs_.size() >= threads_.size()) {
      try {
        threads_.push_back(start_thread("rdmarpc-worker", [this] { work(); }));
      } catch (const std::system_error&) {
        if (threads_.empty()) throw;  // Otherwise the job waits for one of those.
      }
    }
    jobs_.push({&call, std::move(job)});
  }
  has_work_.notify_one();
}

void Workers::drop_orphans(std::size_t keep) {
  std::vector<Waiting> dropped;
  const std::scoped_lock lock(mutex_);
  if (jobs_.size() <= keep) return;
  std::size_t orphans = 0;
  for (std::size_t left = jobs_.size(); left > 0; --left) {
    Waiting next = jobs_.pop();
    if (next.call->channel == nullptr && ++orphans > keep) {
      dropped.push_back(std::move(next));
    } else {
      jobs_.push(std::move(next));
    }
  }
}

void Workers::cancel() {
  transport::Fifo<Waiting> dropped;
  const std::scoped_lock lock(mutex_);
  std::swap(dropped, jobs_);
}

bool Workers::is_own_thread() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(threads_, std::this_thread::get_id(), &std::thread::get_id) > 0;
}

bool Workers::wait_idle(transport::Duration time) {
  std::unique_lock lock(mutex_);
  return job_ended_.wait_for(lock, time, [&] { return running_ == 0; });
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    run_next(lock);
  }
}

void Workers::run_next(std::unique_lock<std::mutex>& lock) {
  transport::Job job = jobs_.pop().job;
  ++running_;
  lock.unlock();
  std::exchange(job, {})();
  lock.lock();
  --running_;
  job_ended_.notify_all();
}

}  // namespace rdmarpc::detail
