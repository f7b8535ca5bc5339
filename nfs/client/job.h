// One operation of the asynchronous client: its deadline, its cancellation and its outcome.
#pragma once

#include <mutex>

#include <rdmarpc/nfs_async.h>

#include "nfs/client/cache.h"
#include "nfs/client/step.h"

namespace rdmarpc::nfs::detail {

/// Data that a server has taken, and not yet promised to keep (RFC 1813, 3.3.21).
struct Written {
  std::uint64_t offset = 0;
  Bytes data{};
  std::size_t address = 0;
  std::uint64_t verifier = 0;
  int losses = 0;
};

/// Once it has started, it stays on one of the client's threads. Only cancel() is for any.
class Job {
 public:
  /// It lasts as long as the job, so it may be a coroutine with captures. If what the cache has
  /// told it leads to no file, it is run once more without the cache.
  using Body = UniqueFunction<Step<Value>(Job&)>;
  using Done = UniqueFunction<void(Result<Value>)>;

  /// These keep their memory from one operation to the next.
  struct Lists {
    std::vector<MutableBytes> to_fill;
    std::vector<Bytes> to_write;
    std::vector<Written> written;
    std::vector<Written> lost;
  };

  [[nodiscard]] MountCore& mount() const { return *mount_; }
  Lists& lists() { return lists_; }

  void set_timeout(std::chrono::nanoseconds time) { timeout_ = time; }
  [[nodiscard]] OperationId id();
  static void cancel(OperationId id);
  /// If this throws, the job has not started.
  void start(Done done);

  /// Of its own timeout, if it has one.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> time_left() const;
  /// Throws if it has been cancelled, or its time is up.
  void check_wanted();
  /// Makes a call one that cancel() reaches, and returns its place for end_call().
  std::size_t begin_call(CallId id);
  void end_call(std::size_t place, bool was_answered);

  [[nodiscard]] bool trusts_cache() const { return trusts_cache_; }
  void note_use_of_cache() { has_used_cache_ = true; }

 private:
  friend class Jobs;
  struct Runner;

  Runner run(bool is_inside_start);
  void finish(Result<Value> outcome) noexcept;

  std::shared_ptr<MountCore> mount_;
  Body body_;
  Done done_;
  Lists lists_;
  std::optional<std::chrono::nanoseconds> timeout_;
  Clock::time_point began_;
  bool is_pooled_ = true;
  bool has_waited_ = false;
  bool has_answer_ = false;
  bool trusts_cache_ = true;
  bool has_used_cache_ = false;

  std::mutex mutex_;  ///< For the rest.
  std::uint64_t serial_ = 0;
  std::atomic<bool> is_cancelled_ = false;
  std::vector<std::optional<CallId>> calls_;
};

/// A mount's jobs. They are used again, and last as long as it, so that an old id is harmless.
/// For any thread.
class Jobs {
 public:
  using Lease = std::unique_ptr<Job, PendingJob::Release>;

  Lease take(std::shared_ptr<MountCore> mount, Job::Body body);
  /// The job's mount must outlast this call, so it is returned.
  static std::shared_ptr<MountCore> give_back(Job& job) noexcept;

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Job>> all_;
  std::vector<Job*> idle_;
};

}  // namespace rdmarpc::nfs::detail
