#include "nfs/server/shares.h"

#include <fmt/format.h>

#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::server {
namespace {

constexpr std::chrono::seconds kStallTime{2};
/// On a disk that still moves.
constexpr std::chrono::seconds kLongestWait{10};
constexpr std::chrono::milliseconds kLookPeriod{200};
/// Less than this takes none of the memory for bulk data.
constexpr std::uint64_t kLeastBulkBytes = 4096;
/// A disk may hold this many times what is left. Within that, a client's first call to an export
/// may always start, so that others' stuck calls do not shut it out.
constexpr std::int64_t kDiskFactor = 3;

}  // namespace

void Shares::set_limits(const ServiceLimits& limits) {
  const std::scoped_lock lock(mutex_);
  if (!watcher_.joinable()) {
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }
  // Of the server's memory for bulk data, busy connections may have half, and each an eighth.
  const auto bulk_bytes = static_cast<std::int64_t>(limits.memory_bytes / 8 * 5);
  most_ = {limits.workers, bulk_bytes / 2};
  most_for_client_ = {std::min(limits.credits, limits.workers), bulk_bytes / 8};
  slow_time_ = limits.slow_call;
  has_limits_ = true;
}

void Shares::run(std::shared_ptr<Call> call, Key key, const Address& client, std::uint64_t bytes) {
  if (!has_limits_) return call->run();
  call->bulk_bytes_ = bytes >= kLeastBulkBytes ? static_cast<std::int64_t>(bytes) : 0;
  if (!transport::had_memory([&] { call = arrive(call, key, client); })) return call->turn_away();
  std::exception_ptr failure;
  for (; call; call = leave(*call)) {
    try {
      // A client that has gone may since have sent it again, and then made newer changes.
      call->caller_is_gone() ? call->turn_away() : call->run();
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

std::shared_ptr<Shares::Call> Shares::arrive(const std::shared_ptr<Call>& call, Key key,
                                             const Address& client) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(was_used_, true)) has_work_.notify_one();
  Lane& lane = lane_for(*call, key, client);
  call->lane_ = &lane;
  Queue& queue = lane.queue_of(*call);
  if (queue.calls.empty() && fits(lane, &queue == &lane.bulky)) {
    start(*call);
    return call;
  }
  if (was_stuck_at(lane.disk, queue.stalled_at)) {
    call->turn_away();
    return nullptr;
  }
  // What allocates comes first.
  Calls added{call};
  if (lane.waiting() == 0) lanes_that_wait_.push_back(&lane);
  call->since_ = Clock::now();
  if (queue.calls.empty()) queue.moved_at = call->since_;
  queue.calls.splice(queue.calls.end(), added);
  return start_next();
}

Shares::Lane& Shares::lane_for(const Call& call, Key key, const Address& client) {
  auto place = lanes_.find({key, client});
  if (place == lanes_.end()) {
    const Lane added{disks_[key.disk], exports_[key], clients_[client],
                     clients_on_disks_[{key.disk, client}]};
    place = lanes_.emplace(std::pair(key, client), added).first;
  }
  place->second.window = call.window_;
  return place->second;
}

bool Shares::move(Call& call, Key key, const Address& client) {
  if (call.lane_ == nullptr) return true;  // It began without limits.
  const std::scoped_lock lock(mutex_);
  Lane& lane = lane_for(call, key, client);
  count(call, -1);
  if (!fits(lane, call.bulk_bytes_ > 0)) {
    count(call, 1);
    return false;
  }
  auto& running = call.lane_->disk.running;
  running.erase(running.iterator_to(call));
  call.lane_ = &lane;
  start(call);
  return true;
}

std::shared_ptr<Shares::Call> Shares::leave(Call& call) {
  const std::scoped_lock lock(mutex_);
  auto& running = call.lane_->disk.running;
  running.erase(running.iterator_to(call));
  count(call, -1);
  return start_next();
}

bool Shares::refuses_bulk(Key key, const Address& client) const {
  const std::scoped_lock lock(mutex_);
  const auto found = lanes_.find({key, client});
  if (found == lanes_.end()) return false;
  const Lane& lane = found->second;
  return was_stuck_at(lane.disk, lane.bulky.stalled_at) && !fits(lane, true);
}

bool Shares::fits(const Lane& lane, bool is_bulky) const {
  const Load most_for_client{std::min(most_for_client_.calls, lane.window), most_for_client_.bytes};
  const auto has_room = [&](std::int64_t Load::* of) {
    const std::int64_t left = most_.*of - used_.*of;
    const std::int64_t left_for_client = most_for_client.*of - lane.of_client.*of;
    const auto is_within = [](std::int64_t held, std::int64_t most) {
      return held == 0 || held < most;
    };
    return is_within(lane.disk.used.*of, kDiskFactor * left) &&
           is_within(lane.of_client_on_disk.*of, kDiskFactor * left_for_client) &&
           (lane.used.*of == 0 || (lane.of_export.*of < left && lane.used.*of < left_for_client));
  };
  return has_room(&Load::calls) && (!is_bulky || has_room(&Load::bytes));
}

void Shares::count(const Call& call, std::int64_t sign) {
  Lane& lane = *call.lane_;
  for (Load* const load : {&used_, &lane.disk.used, &lane.of_export, &lane.of_client,
                           &lane.of_client_on_disk, &lane.used}) {
    load->calls += sign;
    load->bytes += sign * call.bulk_bytes_;
  }
}

void Shares::start(Call& call) {
  Queue& queue = call.lane_->queue_of(call);
  queue.moved_at = call.since_ = Clock::now();
  queue.stalled_at = {};
  call.lane_->disk.running.push_back(call);
  count(call, 1);
}

/// The lane with the fewest running calls goes first, and then the call that has waited longest.
std::shared_ptr<Shares::Call> Shares::start_next() {
  const auto rank = [](const Queue& queue) {
    const Call& first = *queue.calls.front();
    return std::pair(first.lane_->used.calls, first.since_);
  };
  Queue* best = nullptr;
  for (Lane* const lane : lanes_that_wait_) {
    for (Queue* const queue : {&lane->small, &lane->bulky}) {
      if (queue->calls.empty() || !fits(*lane, queue == &lane->bulky)) continue;
      if (best == nullptr || rank(*queue) < rank(*best)) best = queue;
    }
  }
  if (best == nullptr) return nullptr;
  std::shared_ptr<Call> call = std::move(best->calls.front());
  best->calls.pop_front();
  if (call->lane_->waiting() == 0) lanes_that_wait_.remove(call->lane_);
  start(*call);
  return call;
}

bool Shares::was_stuck_at(const Disk& disk, Clock::time_point time) {
  return !disk.running.empty() && disk.running.front().since_ + kStallTime <= time;
}

void Shares::take_stalled(Lane& lane, Clock::time_point now, Calls& stalled) {
  for (Queue* const queue : {&lane.small, &lane.bulky}) {
    if (queue->calls.empty()) continue;
    // With nothing running, it has missed its turn to another disk's call, and no worker of its
    // own will come.
    const bool is_stuck = now - queue->moved_at >= kStallTime &&
                          (lane.disk.running.empty() || was_stuck_at(lane.disk, now));
    if (!is_stuck && now - queue->calls.front()->since_ < kLongestWait) continue;
    queue->stalled_at = now;
    stalled.splice(stalled.end(), queue->calls);
    if (!was_stuck_at(lane.disk, now) || std::exchange(lane.disk.stalled_at, now)) continue;
    transport::had_memory([&] {
      log_(LogLevel::kError,
           fmt::format("a disk is stuck, so further calls for it are told to try again later. The "
                       "oldest is {}",
                       lane.disk.running.front().describe()));
    });
  }
}

void Shares::report(Disk& disk, Clock::time_point now) {
  if (disk.stalled_at && !was_stuck_at(disk, *disk.stalled_at)) {
    disk.stalled_at.reset();
    log_(LogLevel::kInfo, "a disk that was stuck answers again");
  }
  for (Call& call : disk.running) {
    if (now - call.since_ < slow_time_) break;
    if (std::exchange(call.is_logged_, true)) continue;
    log_(LogLevel::kWarning,
         fmt::format("slow call, running for {:.1f} s: {}",
                     std::chrono::duration<double>(now - call.since_).count(), call.describe()));
  }
}

void Shares::forget_idle() {
  const auto is_idle = [](const auto& each) { return each.second.calls == 0; };
  // A lane of a stuck disk stays, to remember that.
  std::erase_if(lanes_, [](const auto& each) {
    const Lane& lane = each.second;
    return lane.used.calls == 0 && lane.waiting() == 0 && !lane.disk.stalled_at;
  });
  // Only a lane with nothing running can refer to an idle load.
  if (std::ranges::any_of(lanes_, [](const auto& each) { return each.second.used.calls == 0; }))
    return;
  std::erase_if(disks_, [](const auto& each) { return each.second.used.calls == 0; });
  std::erase_if(exports_, is_idle);
  std::erase_if(clients_, is_idle);
  std::erase_if(clients_on_disks_, is_idle);
}

void Shares::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return was_used_ || !lanes_.empty(); })) {
    was_used_ = false;
    has_work_.wait_for(lock, stop, kLookPeriod, [] { return false; });
    if (stop.stop_requested()) return;
    const Clock::time_point now = Clock::now();
    Calls stalled;
    for (Lane* const lane : lanes_that_wait_) take_stalled(*lane, now, stalled);
    lanes_that_wait_.remove_if([](const Lane* lane) { return lane->waiting() == 0; });
    for (auto& disk : disks_) transport::had_memory([&] { report(disk.second, now); });
    forget_idle();
    lock.unlock();
    for (; !stalled.empty(); stalled.pop_front()) stalled.front()->turn_away();
    lock.lock();
  }
}

void Shares::describe(Key key, ExportStatus& status) const {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (auto next = lanes_.lower_bound({key, {}}); next != lanes_.end() && next->first.first == key;
       ++next) {
    const Lane& lane = next->second;
    status.calls_running += static_cast<std::uint32_t>(lane.used.calls);
    status.calls_waiting += static_cast<std::uint32_t>(lane.waiting());
    status.is_stalled =
        status.is_stalled ||
        was_stuck_at(lane.disk, std::max(lane.small.stalled_at, lane.bulky.stalled_at)) ||
        std::ranges::any_of(lane.disk.running, [&](const Call& call) {
          return call.lane_ == &lane && now - call.since_ >= kStallTime;
        });
  }
}

}  // namespace rdmarpc::nfs::server
