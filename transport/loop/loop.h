// The event loop. One thread owns it and every Task, Timer and Watch on it.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include <boost/intrusive/set.hpp>

#include <rdmarpc/error.h>
#include <rdmarpc/function.h>

#include "transport/loop/descriptor.h"
#include "transport/loop/intrusive.h"
#include "transport/loop/out_of_memory.h"
#include "transport/loop/process.h"

namespace rdmarpc::transport {

using Duration = std::chrono::steady_clock::duration;
using TimePoint = std::chrono::steady_clock::time_point;
using Job = UniqueFunction<void()>;

inline constexpr Duration kForever = Duration::max();

/// A clock that jumps to the next timer instead of waiting for it.
struct VirtualClock {
  TimePoint now{};
};

class Loop;

/// Runs once before the loop next waits, however often it was scheduled. This is what batches work.
class Task : public ListHook<> {
 public:
  Task(Loop& loop, Job job) : loop_(loop), job_(std::move(job)) {}
  void schedule();

 private:
  friend class Loop;
  Loop& loop_;
  Job job_;
};

class Timer : public ListHook<>,
              public boost::intrusive::set_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  Timer(Loop& loop, Job job) : loop_(loop), job_(std::move(job)) {}
  void start_at(TimePoint when);
  void start(Duration delay);
  void stop() {
    ListHook<>::unlink();
    if (set_base_hook::is_linked()) set_base_hook::unlink();
  }
  [[nodiscard]] bool running() const {
    return ListHook<>::is_linked() || set_base_hook::is_linked();
  }

  [[nodiscard]] TimePoint due() const { return when_; }
  friend bool operator<(const Timer& a, const Timer& b) { return a.when_ < b.when_; }

 private:
  friend class Loop;
  Loop& loop_;
  Job job_;
  TimePoint when_;
};

/// Looks for work in memory, with no system call, and says whether there was some. A spinning loop
/// asks it from start() until that loop next sleeps. Before that, it has it `arm` its descriptor,
/// and asks once more.
class Poller : public ListHook<> {
 public:
  Poller(Loop& loop, UniqueFunction<bool()> poll, Job arm)
      : loop_(loop), poll_(std::move(poll)), arm_(std::move(arm)) {}
  /// For when its descriptor has fired. On a loop that does not spin, it is armed again at once.
  void start();

 private:
  friend class Loop;
  Loop& loop_;
  UniqueFunction<bool()> poll_;
  Job arm_;
};

/// Level-triggered interest in a descriptor. Stop it before closing the descriptor.
class Watch {
 public:
  /// Gets epoll's event bits.
  using Handler = UniqueFunction<void(std::uint32_t)>;
  /// Reads without being told of anything to read, and says whether there was some.
  using Reader = UniqueFunction<bool()>;

  /// The handler gets this alone, and nothing afterwards, if epoll could not take the descriptor
  /// back after a spinning loop had read it directly. That happens only to one that has a reader.
  static constexpr std::uint32_t kLost = EPOLLMSG;

  Watch(Loop& loop, Handler handler, Reader reader = {})
      : loop_(loop),
        handler_(std::move(handler)),
        reader_(std::move(reader)),
        lost_(loop, [this] { handler_(kLost); }) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { stop(); }

  Result<> start(int fd, std::uint32_t events);
  void change(std::uint32_t events);
  void stop();

 private:
  friend class Loop;
  bool set_in_epoll(bool wanted);

  Loop& loop_;
  Handler handler_;
  Reader reader_;
  int fd_ = -1;
  std::uint32_t events_ = 0;
  bool in_epoll_ = false;
  Task lost_;
};

class Loop {
 public:
  /// Throws std::system_error if the process is out of descriptors.
  explicit Loop(std::shared_ptr<VirtualClock> clock = nullptr);

  /// Makes the calling thread the owner.
  void claim() { owner_ = __builtin_thread_pointer(); }
  /// Drops waiting jobs, refuses new ones, and leaves the loop without an owner.
  void shut_down();

  // For any thread.
  [[nodiscard]] bool is_current() const {
    return owner_.load(std::memory_order_relaxed) == __builtin_thread_pointer();
  }
  [[nodiscard]] bool is_inherited() const { return process_.is_inherited(); }
  /// Runs `job` on the owner's thread, or destroys it if the loop has shut down. If the inbox is
  /// full and cannot grow, another thread waits for the owner to empty it.
  void post(Job job);
  [[nodiscard]] TimePoint now() const {
    return clock_ ? clock_->now : std::chrono::steady_clock::now();
  }
  /// now() + delay, without overflow.
  [[nodiscard]] TimePoint after(Duration delay) const;
  /// The same, but cheaper, and up to 1% later.
  [[nodiscard]] TimePoint deadline(Duration delay) const;

  /// Waits up to `max_wait` for work, and does it. A failed allocation ends only the job that made
  /// it. Any other exception leaves through here, and the rest of the work waits for the next turn.
  void turn(Duration max_wait);
  /// When it last stopped waiting: cheaper than now(), and good enough for an age.
  [[nodiscard]] TimePoint recent() const { return recent_; }
  [[nodiscard]] bool in_turn() const { return in_turn_; }
  /// How long to spin after the last event before sleeping.
  void set_poll_time(Duration time) { poll_time_ = time; }

  /// For another event loop: readable when turn() has work, or when next_timeout() has shrunk.
  int descriptor();
  [[nodiscard]] Duration next_timeout() const;

 private:
  friend class Poller;
  friend class Task;
  friend class Timer;
  friend class Watch;

  void keep_unfinished_work();
  void end_turn();
  bool run_queued();
  void run_jobs();
  void run_timers();
  void wait(Duration max_wait);
  bool spin(TimePoint until);
  bool poll_once();
  bool arm_pollers();
  void set_hot(Watch* watch);
  [[nodiscard]] const Timer* first_timer() const;
  [[nodiscard]] TimePoint next_timer() const;
  void set_alarm(TimePoint when);
  bool dispatch_events(bool sleeps);
  void wake();
  void wake_outer_loop();

  Process process_;
  std::shared_ptr<VirtualClock> clock_;
  std::atomic<void*> owner_ = nullptr;  ///< Unlike a thread's id, its pointer costs no call.
  Descriptor epoll_;
  Descriptor wake_;
  Descriptor alarm_;
  TimePoint alarm_time_;
  List<Task> tasks_;
  List<Task> due_tasks_;        ///< Those of the round that is running.
  List<Timer> ordered_timers_;  ///< Deadlines mostly arrive in order, and then need no tree.
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;

  std::array<epoll_event, 64> events_{};
  std::span<epoll_event> undispatched_;
  Watch* last_ready_ = nullptr;
  Watch* hot_ = nullptr;  ///< The only busy socket, which a spinning loop reads directly.
  int hot_reads_ = 0;
  List<Poller> pollers_;
  TimePoint next_epoll_;
  TimePoint sockets_busy_until_;
  Duration poll_time_{};
  TimePoint last_event_;
  TimePoint recent_;
  bool had_event_ = false;  ///< Since last_event_ was set.
  bool in_turn_ = false;
  bool skipped_wait_ = false;
  bool has_outer_loop_ = false;
  bool outer_loop_woken_ = false;

  std::mutex inbox_mutex_;
  std::vector<Job> inbox_;
  bool inbox_closed_ = false;
  std::vector<Job> jobs_;  ///< Taken from the inbox. Those that have run are empty.
  std::atomic<bool> has_jobs_ = false;
  std::atomic<bool> attentive_ = false;  ///< It will look at has_jobs_ before it sleeps.
};

inline void Poller::start() {
  if (loop_.poll_time_ == Duration::zero() || loop_.has_outer_loop_) return arm_();
  if (!is_linked()) loop_.pollers_.push_back(*this);
}

inline void Task::schedule() {
  if (is_linked()) return;
  loop_.tasks_.push_back(*this);
  if (!loop_.in_turn_) loop_.wake_outer_loop();
}

}  // namespace rdmarpc::transport
