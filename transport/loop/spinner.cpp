// A spinning loop looks for work in the cheapest way that it can. It reads completion queues from
// memory. If only one socket is busy, it reads that one directly. It asks epoll about the rest.
#include "transport/loop/spinner.h"

#include <algorithm>

namespace rdmarpc::transport {
namespace {

/// How often epoll is asked about the quiet descriptors: beside a busy socket, and beside pollers
/// alone.
constexpr std::chrono::microseconds kEpollBesideSocket{50};
constexpr std::chrono::microseconds kEpollBesidePollers{1000};
constexpr int kPollsPerClockReading = 32;
/// After so many, the busy socket leaves epoll, where each of its messages costs the sender a
/// callback.
constexpr int kDirectReadsInEpoll = 8;

class Spinner final : public IdlePolicy {
 public:
  Spinner(Loop& loop, Duration poll_time) : loop_(loop), poll_time_(poll_time) {}

  Outcome before_sleep(TimePoint limit, bool had_event) override {
    if (had_event) last_event_ = loop_.recent();
    if (const TimePoint bedtime = last_event_ + poll_time_; loop_.recent() < bedtime) {
      if (spin(std::min(limit, bedtime))) return Outcome::kFoundWork;
      // An outer loop may sleep as soon as this turn ends, so for it everything must be armed.
      const bool time_is_up = loop_.recent() >= std::min(limit, loop_.next_timer());
      if (time_is_up && !loop_.has_outer_loop()) return Outcome::kTimeIsUp;
    }
    set_busy_socket(nullptr);
    return arm_pollers() ? Outcome::kFoundWork : Outcome::kSleep;
  }

  void on_ready(Watch& socket) override {
    const bool is_alone = std::exchange(last_ready_, &socket) == &socket;
    const bool may_be_read_directly = socket.wants_only_input() && !loop_.has_outer_loop();
    set_busy_socket(is_alone && may_be_read_directly ? &socket : nullptr);
    sockets_busy_until_ = loop_.recent() + kEpollBesidePollers;
  }

  void forget(const Watch& watch) override {
    if (last_ready_ == &watch) last_ready_ = nullptr;
    if (busy_socket_ == &watch) busy_socket_ = nullptr;
  }

  void adopt(Poller& poller) override { pollers_.push_back(poller); }

  void rely_on_epoll() override {
    set_busy_socket(nullptr);
    for (Poller& poller : pollers_) poller.arm();
  }

 private:
  bool spin(TimePoint until) {
    do {
      if (look_once()) return true;
    } while (loop_.read_clock() < std::min(until, loop_.next_timer()));
    return false;
  }

  /// Every kind of source gets its turn, however busy another is.
  bool look_once() {
    const bool only_pollers_are_busy =
        busy_socket_ == nullptr && !pollers_.empty() && loop_.recent() >= sockets_busy_until_;
    const bool can_skip_epoll = busy_socket_ != nullptr || only_pollers_are_busy;

    bool found = false;
    if (!can_skip_epoll || loop_.recent() >= next_epoll_) found = ask_epoll();
    if (should_read_directly(found)) found = read_busy_socket() || found;
    found = ask_pollers(only_pollers_are_busy && !found ? kPollsPerClockReading : 1) || found;
    return found || loop_.has_queued_work();
  }

  bool ask_epoll() {
    next_epoll_ =
        loop_.recent() + (busy_socket_ != nullptr ? kEpollBesideSocket : kEpollBesidePollers);
    return loop_.dispatch_ready();
  }

  /// If epoll has just had news, and still watches the socket, that has had its turn.
  [[nodiscard]] bool should_read_directly(bool epoll_had_news) const {
    if (busy_socket_ == nullptr) return false;
    return !epoll_had_news || !busy_socket_->is_in_epoll();
  }

  bool read_busy_socket() {
    if (!busy_socket_->read_directly()) return false;
    // The read may have closed the socket.
    if (busy_socket_ == nullptr || !busy_socket_->is_in_epoll()) return true;
    if (++direct_reads_ == kDirectReadsInEpoll) busy_socket_->leave_epoll();
    return true;
  }

  bool ask_pollers(int most_rounds) {
    bool found = false;
    for (int round = 0; round < most_rounds && !found; ++round) {
      // No poller is destroyed inside its own events.
      for (Poller& poller : pollers_) found = poller.poll() || found;
    }
    return found;
  }

  /// Returns whether work came before a poller was armed, of which its descriptor would not tell.
  bool arm_pollers() {
    bool found = false;
    while (!pollers_.empty()) {
      Poller& poller = pop_front(pollers_);
      poller.arm();
      found = poller.poll() || found;
    }
    return found || loop_.has_queued_work();
  }

  void set_busy_socket(Watch* socket) {
    if (socket == busy_socket_) return;
    if (busy_socket_ != nullptr) busy_socket_->return_to_epoll();
    busy_socket_ = socket;
    direct_reads_ = 0;
  }

  Loop& loop_;
  Duration poll_time_;
  TimePoint last_event_;
  TimePoint next_epoll_;
  TimePoint sockets_busy_until_;
  Watch* last_ready_ = nullptr;
  Watch* busy_socket_ = nullptr;  ///< Set while one socket alone has traffic.
  int direct_reads_ = 0;
  List<Poller> pollers_;
};

}  // namespace

void spin_before_sleeping(Loop& loop, Duration poll_time) {
  loop.set_idle_policy(poll_time > Duration::zero() ? std::make_unique<Spinner>(loop, poll_time)
                                                    : nullptr);
}

}  // namespace rdmarpc::transport
