#pragma once

#include <condition_variable>

#include "nfs/c_api/operations.h"

namespace rdmarpc::nfs::c_api {

/// The operations that a caller in C has started, until it has their outcomes. For any thread.
class Queue {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  /// They must outlive the operations.
  Queue(const AsyncMount& mount, Files& files) : mount_(mount), files_(files) {}

  /// If these throw, nothing has started.
  void start(const rdmarpc_nfs_op& op, rdmarpc_nfs_callback* callback, void* context);
  void submit(std::span<const rdmarpc_nfs_op> ops);

  /// Returns when `least` of the submitted operations can be taken, or all of them. It drives
  /// `loop`, if there is one.
  void wait(std::size_t least, Deadline deadline, EventLoop* loop);
  std::size_t take(std::span<rdmarpc_nfs_done> room);
  void cancel(std::uint64_t tag);

 private:
  struct Slot {
    Request request;
    OperationId id;
    rdmarpc_nfs_callback* callback = nullptr;  ///< Without one, the outcome waits for take().
    void* context = nullptr;
    Outcome outcome;
  };
  using Slots = std::list<Slot>;

  Slots spare_slots(std::size_t count);
  /// Moves the first of `spare` to those that run.
  Slots::iterator enter(Slots& spare, OperationId id);
  void launch(Slots::iterator slot, Operation operation);
  void end(Slots::iterator slot, Outcome outcome);

  const AsyncMount& mount_;
  Files& files_;
  std::mutex mutex_;
  std::condition_variable has_enough_;
  Slots idle_;
  Slots running_;
  Slots ended_;
  std::size_t submitted_running_ = 0;
  std::size_t wake_at_ = SIZE_MAX;  ///< So that a waiter is not woken for every outcome.
};

}  // namespace rdmarpc::nfs::c_api
