// What the asynchronous NFS client's functions return. Include <rdmarpc/nfs_async.h>.
#pragma once

#include <rdmarpc/nfs.h>

namespace rdmarpc::nfs {

namespace detail {
class Job;
class FileState;
}  // namespace detail

template <typename T = std::monostate>
class Pending;

/// Names an operation to AsyncMount::cancel(), at any time while its mount lives. A plain value.
class OperationId {
 private:
  friend class detail::Job;
  detail::Job* job_ = nullptr;
  std::uint64_t serial_ = 0;
};

/// A regular file. Reads and writes go straight between the server and the caller's memory, which
/// must be left alone until they complete. A list of pieces is copied. Operations that are in
/// progress together have no order.
///
/// Threads: any number may use it at once. Copies are the same open file.
class RDMARPC_API OpenFile {
 public:
  explicit OpenFile(std::shared_ptr<detail::FileState> state) : state_(std::move(state)) {}

  /// As it was when it was opened.
  [[nodiscard]] const File& file() const;

  /// Fills the memory, unless the file ends first, and gives how much it filled. The rest may be
  /// changed.
  [[nodiscard]] Pending<std::size_t> read(std::uint64_t offset, MutableBytes buffer) const;
  [[nodiscard]] Pending<std::size_t> read_pieces(std::uint64_t offset,
                                                 std::span<const MutableBytes> pieces) const;

  /// The data is on the server's disk when this succeeds.
  [[nodiscard]] Pending<> write(std::uint64_t offset, Bytes data) const;
  [[nodiscard]] Pending<> write_pieces(std::uint64_t offset, std::span<const Bytes> pieces) const;

  /// Faster, since many writes share one flush. If the server loses the data, it is written again:
  /// so it must stay unchanged until a later commit() has succeeded, or close() has completed.
  /// Commit before you change the file's size.
  [[nodiscard]] Pending<> write_uncommitted(std::uint64_t offset, Bytes data) const;
  [[nodiscard]] Pending<> write_pieces_uncommitted(std::uint64_t offset,
                                                   std::span<const Bytes> pieces) const;
  /// The writes that had completed when this started are on the server's disk when it succeeds. It
  /// can be tried again after kTimedOut or kCancelled. After any other error data is lost, and
  /// every later write, commit() and close() gives that error.
  [[nodiscard]] Pending<> commit() const;
  /// Commits, so that the next client to open the file sees it whole. Later operations fail with
  /// EBADF. It is refused with EBUSY, and does nothing, while a write or a commit is in progress.
  /// With any other outcome, even kCancelled, the file is closed and its memory is free.
  /// A file that has no uncommitted writes need not be closed.
  [[nodiscard]] Pending<> close() const;

 private:
  std::shared_ptr<detail::FileState> state_;
};

namespace detail {

using Value = std::variant<std::monostate, std::size_t, bool, File, OpenFile, Space, Acl,
                           std::string, std::vector<Entry>>;

/// The part of Pending that does not depend on its result.
class RDMARPC_API PendingJob {
 public:
  struct RDMARPC_API Release {
    void operator()(Job* job) const;
  };
  explicit PendingJob(std::unique_ptr<Job, Release> job) : job_(std::move(job)) {}

  void set_timeout(std::chrono::nanoseconds time);
  [[nodiscard]] OperationId id() const;
  void start(UniqueFunction<void(Result<Value>)> done);
  Result<Value> wait();

 private:
  std::unique_ptr<Job, Release> job_;
};

}  // namespace detail

/// An operation that is ready to go: wait() for it, give it a callback with then(), or co_await it.
///
/// Threads: any, one at a time.
template <typename T>
class [[nodiscard]] Pending {
 public:
  explicit Pending(detail::PendingJob job) : job_(std::move(job)) {}

  /// For the whole operation, from when it starts. Otherwise each of its calls has the client's
  /// call_timeout.
  Pending timeout(std::chrono::nanoseconds time) && {
    job_.set_timeout(time);
    return std::move(*this);
  }
  [[nodiscard]] OperationId id() const { return job_.id(); }

  /// Blocks. On an EventLoop's thread it drives that loop meanwhile; in a callback it is refused.
  Result<T> wait() && { return narrow(job_.wait()); }

  /// `done` takes a Result<T>. It runs exactly once, and not inside this function, except in a
  /// child of fork(). By then the server can no longer touch the operation's memory. Captures of up
  /// to 48 bytes need no allocation.
  template <typename Done>
  void then(Done done) && {
    job_.start([done = std::move(done)](Result<detail::Value> outcome) mutable {
      done(narrow(std::move(outcome)));
    });
  }

  /// The coroutine must not be destroyed while it waits.
  auto operator co_await() && {
    struct Awaiter : std::suspend_always {
      explicit Awaiter(Pending&& awaited) : pending(std::move(awaited)) {}
      void await_suspend(std::coroutine_handle<> caller) {
        std::move(pending).then([this, caller](Result<T> result) {
          outcome = std::move(result);
          caller.resume();
        });
      }
      Result<T> await_resume() { return std::move(outcome); }

      Pending pending;
      Result<T> outcome = Error{};
    };
    return Awaiter(std::move(*this));
  }

 private:
  static Result<T> narrow(Result<detail::Value> outcome) {
    if (!outcome) return outcome.error();
    return std::get<T>(std::move(*outcome));
  }

  detail::PendingJob job_;
};

}  // namespace rdmarpc::nfs
