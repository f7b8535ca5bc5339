// How a job makes its calls.
#pragma once

#include "nfs/client/mount_core.h"
#include "nfs/client/replies.h"

namespace rdmarpc::nfs::detail {

inline constexpr Procedure kNfsNull{NFS_PROGRAM, NFS_V3, NFSPROC3_NULL};

inline AsOpaque opaque(std::string_view text) { return {std::as_bytes(std::span(text))}; }

/// To co_await: one call, within the job's deadline and under its cancellation.
template <typename T>
class Sending : public std::suspend_always {
 public:
  using Outcome = TypedCall<T>::Outcome;

  Sending(Job& job, TypedCall<T> call) : job_(job), call_(std::move(call)) {}

  void await_suspend(std::coroutine_handle<> caller) {
    if (const auto left = job_.time_left()) call_ = std::move(call_).timeout(*left);
    const std::size_t place = job_.begin_call(call_.id());
    std::move(call_).then([this, caller, place](Outcome outcome) {
      job_.end_call(place, static_cast<bool>(outcome));
      outcome_ = std::move(outcome);
      caller.resume();
    });
  }
  Outcome await_resume() { return std::move(outcome_); }

 private:
  Job& job_;
  TypedCall<T> call_;
  Outcome outcome_ = Error{};
};

/// The same for a call with no results, or a pause, that has `time` at most.
Step<> send_briefly(Job& job, Call call, std::chrono::nanoseconds time);
Step<> pause(Job& job, std::chrono::nanoseconds time);

/// Held by one job at a time, on whatever threads. It is seldom contended, so waiting is polling.
struct EndTurn {
  void operator()(std::atomic<bool>* is_taken) const { *is_taken = false; }
};
using Turn = std::unique_ptr<std::atomic<bool>, EndTurn>;
Step<Turn> take_turn(Job& job, std::atomic<bool>& is_taken);

/// A second try has a new XID, so no reply cache would keep these from running again.
template <typename T>
inline constexpr bool kIsResultOfChange =
    std::is_same_v<T, change3res> || std::is_same_v<T, CREATE3res> ||
    std::is_same_v<T, RENAME3res> || std::is_same_v<T, LINK3res>;

template <typename T>
TypedReply<T> reply_to(const TypedCall<T>& call);
template <typename Make>
using ReplyOf = decltype(reply_to(std::declval<Make>()(std::declval<Stubs>())));

enum class Accept : std::uint8_t { kOk, kAnyStatus };

/// `make` takes Stubs, and returns one of their calls. That is repeated if it was garbled, and
/// while the server is busy.
template <typename Make>
Step<ReplyOf<Make>> call(Job& job, Make make, Accept accept = Accept::kOk) {
  using Results = std::remove_cvref_t<decltype(std::declval<ReplyOf<Make>&>().results())>;
  std::chrono::milliseconds delay{10};
  std::optional<Clock::time_point> busy_since;
  for (int repeats = 0;;) {
    auto reply = co_await Sending(job, make(Stubs(job.mount().client)));
    if (!reply) {
      if (repeats++ < kMaxRepeats && is_worth_repeating(reply.error(), !kIsResultOfChange<Results>))
        continue;
      co_return reply;
    }
    const nfsstat3 status = reply->results().status;
    if (status == NFS3ERR_JUKEBOX) {
      if (!busy_since) busy_since = Clock::now();
      if (job.time_left() || Clock::now() - *busy_since < job.mount().patience) {
        co_await pause(job, delay);
        delay = std::min(2 * delay, std::chrono::milliseconds(1000));
        repeats = 0;
        continue;
      }
    }
    if (status != NFS3_OK && accept == Accept::kOk) co_return error_for(status);
    co_return reply;
  }
}

}  // namespace rdmarpc::nfs::detail
