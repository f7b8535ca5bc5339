#include "nfs/c_api/queue.h"

namespace rdmarpc::nfs::c_api {
namespace {

OperationId id_of(const Operation& operation) {
  return std::visit([](const auto& pending) { return pending.id(); }, operation);
}

}  // namespace

Queue::Slots Queue::spare_slots(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < count) idle_.resize(count);
  Slots spare;
  spare.splice(spare.end(), idle_, idle_.begin(),
               std::next(idle_.begin(), static_cast<std::ptrdiff_t>(count)));
  return spare;
}

Queue::Slots::iterator Queue::enter(Slots& spare, OperationId id) {
  const auto slot = spare.begin();
  slot->id = id;
  const std::scoped_lock lock(mutex_);
  running_.splice(running_.end(), spare, slot);
  if (slot->callback == nullptr) ++submitted_running_;
  return slot;
}

void Queue::launch(Slots::iterator slot, Operation operation) try {
  const auto on_end = [this, slot](auto result) { end(slot, to_outcome(std::move(result))); };
  std::visit([&](auto& pending) { std::move(pending).then(on_end); }, operation);
} catch (...) {
  end(slot, current_failure());
}

void Queue::start(const rdmarpc_nfs_op& op, rdmarpc_nfs_callback* callback, void* context) {
  Operation operation = prepare(mount_, op);
  Slots spare = spare_slots(1);
  spare.front() = {Request(op), {}, callback, context, {}};
  const auto slot = enter(spare, id_of(operation));
  launch(slot, std::move(operation));
}

void Queue::submit(std::span<const rdmarpc_nfs_op> ops) {
  Slots spare = spare_slots(ops.size());
  for (const rdmarpc_nfs_op& op : ops) {
    spare.front() = {Request(op), {}, nullptr, nullptr, {}};
    try {
      Operation operation = prepare(mount_, op);
      const auto slot = enter(spare, id_of(operation));
      launch(slot, std::move(operation));
    } catch (...) {
      end(enter(spare, {}), current_failure());
    }
  }
}

void Queue::end(Slots::iterator slot, Outcome outcome) {
  if (slot->callback != nullptr) {
    rdmarpc_nfs_done done{};
    complete(slot->request, std::move(outcome), files_, done);
    slot->callback(slot->context, &done);
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), running_, slot);
    return;
  }
  slot->outcome = std::move(outcome);
  const std::scoped_lock lock(mutex_);
  ended_.splice(ended_.end(), running_, slot);
  if (--submitted_running_ > 0 && ended_.size() < wake_at_) return;
  wake_at_ = SIZE_MAX;
  has_enough_.notify_all();
}

void Queue::wait(std::size_t least, Deadline deadline, EventLoop* loop) {
  if (loop != nullptr) loop->progress();  // Even a caller that never waits must get on.
  std::unique_lock lock(mutex_);
  while (ended_.size() < least && submitted_running_ > 0) {
    const auto left = deadline - Deadline::clock::now();
    if (left.count() <= 0) return;
    if (loop != nullptr) {
      lock.unlock();
      loop->progress(left);
      lock.lock();
    } else {
      wake_at_ = std::min(wake_at_, least);
      has_enough_.wait_until(lock, deadline);
    }
  }
}

std::size_t Queue::take(std::span<rdmarpc_nfs_done> room) {
  const std::scoped_lock lock(mutex_);
  const std::size_t count = std::min(room.size(), ended_.size());
  for (rdmarpc_nfs_done& done : room.first(count)) {
    complete(ended_.front().request, std::move(ended_.front().outcome), files_, done);
    idle_.splice(idle_.begin(), ended_, ended_.begin());
  }
  return count;
}

void Queue::cancel(std::uint64_t tag) {
  const std::scoped_lock lock(mutex_);
  for (const Slot& slot : running_) {
    if (slot.request.tag == tag) mount_.cancel(slot.id);
  }
}

}  // namespace rdmarpc::nfs::c_api
