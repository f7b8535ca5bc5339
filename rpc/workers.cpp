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

void Workers::submit(transport::Job job) {
  {
    const std::scoped_lock lock(mutex_);
    if (threads_.size() < most_threads_ && running_ + jobs_.size() >= threads_.size()) {
      threads_.push_back(start_thread("rdmarpc-worker", [this] { work(); }));
    }
    jobs_.push(std::move(job));
  }
  has_work_.notify_one();
}

void Workers::cancel() {
  transport::Fifo<transport::Job> dropped;
  const std::scoped_lock lock(mutex_);
  std::swap(dropped, jobs_);
}

bool Workers::wait_idle(transport::Duration time) {
  std::unique_lock lock(mutex_);
  const auto own = std::ranges::count(threads_, std::this_thread::get_id(), &std::thread::get_id);
  return job_ended_.wait_for(lock, time, [&] { return std::cmp_less_equal(running_, own); });
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    transport::Job job = jobs_.pop();
    ++running_;
    lock.unlock();
    std::exchange(job, {})();
    lock.lock();
    --running_;
    job_ended_.notify_all();
  }
}

}  // namespace rdmarpc::detail
