#include "nfs/client/calls.h"

namespace rdmarpc::nfs::detail {
namespace {

constexpr std::chrono::microseconds kTurnPoll{200};

}  // namespace

Step<> send_briefly(Job& job, Call call, std::chrono::nanoseconds time) {
  call.timeout(std::min(time, job.time_left().value_or(time)));
  const std::size_t place = job.begin_call(call.id());
  const Result<Reply> reply = co_await job.mount().client.async_call(std::move(call));
  job.end_call(place, false);
  job.check_wanted();
  std::ignore = reply.value();
}

Step<> pause(Job& job, std::chrono::nanoseconds time) {
  return send_briefly(job, job.mount().client.pause(time), time);
}

Step<Turn> take_turn(Job& job, std::atomic<bool>& is_taken) {
  while (is_taken.exchange(true)) co_await pause(job, kTurnPoll);
  co_return Turn(&is_taken);
}

}  // namespace rdmarpc::nfs::detail
