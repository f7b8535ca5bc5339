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

/// Work that can be found in memory, with no system call, such as an adapter's completions. Its
/// descriptor fires only once it is armed.
class Poller : public ListHook<> {
 public:
  /// `poll` says whether there was work.
  Poller(Loop& loop, UniqueFunction<bool()> poll, Job arm)
      : loop_(loop), poll_(std::move(poll)), arm_(std::move(arm)) {}
  /// For when its descriptor has fired. The loop's IdlePolicy polls it until the loop next sleeps.
  /// Without one, it is armed again at once.
  void start();

  bool poll() { return poll_(); }
  void arm() { arm_(); }

 private:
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

  // For an IdlePolicy, on a watch that has a reader.
  bool read_directly() { return reader_(); }
  [[nodiscard]] bool wants_only_input() const { return events_ == EPOLLIN; }
  [[nodiscard]] bool is_in_epoll() const { return place_ == Place::kInEpoll; }
  void leave_epoll();
  void return_to_epoll();

 private:
  friend class Loop;
  enum class Place : std::uint8_t { kNowhere, kInEpoll, kReadDirectly };

  bool tell_epoll(int operation);

  Loop& loop_;
  Handler handler_;
  Reader reader_;
  int fd_ = -1;
  std::uint32_t events_ = 0;
  Place place_ = Place::kNowhere;
  Task lost_;
};

/// What a loop that has no work does before it sleeps in epoll. See spinner.h.
class IdlePolicy {
 public:
  enum class Outcome : std::uint8_t { kFoundWork, kTimeIsUp, kSleep };

  virtual ~IdlePolicy() = default;
  /// May look for work until `limit`. `had_event` says whether there was any since it was last
  /// asked. With kSleep, every source of work must be able to wake epoll.
  virtual Outcome before_sleep(TimePoint limit, bool had_event) = 0;
  /// epoll has reported a watch that has a reader.
  virtual void on_ready(Watch& socket) = 0;
  /// The watch has stopped, or now wants other events.
  virtual void forget(const Watch& watch) = 0;
  virtual void adopt(Poller& poller) = 0;
  /// From now on, another event loop may wait for this one's descriptor at any time.
  virtual void rely_on_epoll() = 0;
};

/// A reactor: it waits for descriptors, timers and other threads' jobs, and runs what is due.
class Loop {
 public:
  /// For another thread that posts many jobs in a row. While this lives, and the loop has promised
  /// to look soon, that thread's posts do not wake the loop. Its end does.
  class QuietPosts {
   public:
    explicit QuietPosts(Loop& loop);
    QuietPosts(const QuietPosts&) = delete;
    QuietPosts& operator=(const QuietPosts&) = delete;
    ~QuietPosts();

   private:
    Loop& loop_;
  };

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
  [[nodiscard]] bool has_virtual_clock() const { return clock_ != nullptr; }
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
  /// Whether the calling thread is in a turn of any loop.
  [[nodiscard]] static bool thread_is_in_turn();
  /// For a loop that has no pollers or sockets yet. Without a policy, it sleeps at once.
  void set_idle_policy(std::unique_ptr<IdlePolicy> policy) { idle_policy_ = std::move(policy); }

  /// Promises that a timer will bring a turn soon, or takes one such promise back. Take it back
  /// only in a turn, which then runs the jobs that relied on it.
  void promise_to_look(bool promises) { promises_to_look_ += promises ? 1 : -1; }

  /// For another event loop: readable when turn() has work, or when next_timeout() has shrunk.
  int descriptor();
  [[nodiscard]] Duration next_timeout() const;

  // For an IdlePolicy.
  /// Runs the handlers of the descriptors that are ready now, and says whether there were any.
  bool dispatch_ready() { return dispatch_events(false); }
  TimePoint read_clock() { return recent_ = now(); }
  [[nodiscard]] TimePoint next_timer() const;
  [[nodiscard]] bool has_queued_work() const { return has_jobs_ || !tasks_.empty(); }
  [[nodiscard]] bool has_outer_loop() const { return has_outer_loop_; }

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
  [[nodiscard]] const Timer* first_timer() const;
  void set_alarm(TimePoint when);
  bool dispatch_events(bool sleeps);
  void announce_jobs();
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
  std::unique_ptr<IdlePolicy> idle_policy_;
  TimePoint recent_;
  bool had_event_ = false;  ///< Since the idle policy was last told.
  bool in_turn_ = false;
  bool skipped_wait_ = false;
  bool has_outer_loop_ = false;
  bool outer_loop_woken_ = false;

  std::mutex inbox_mutex_;
  std::vector<Job> inbox_;
  bool inbox_closed_ = false;
  bool jobs_announced_ = false;  ///< The loop knows of those in the inbox, or has been woken.
  std::vector<Job> jobs_;        ///< Taken from the inbox. Those that have run are empty.
  std::atomic<bool> has_jobs_ = false;
  std::atomic<int> promises_to_look_ = 0;
  std::atomic<bool> attentive_ = false;  ///< It will look at has_jobs_ before it sleeps.
};

inline void Poller::start() {
  if (!loop_.idle_policy_ || loop_.has_outer_loop_) return arm();
  if (!is_linked()) loop_.idle_policy_->adopt(*this);
}

inline void Task::schedule() {
  if (is_linked()) return;
  loop_.tasks_.push_back(*this);
  if (!loop_.in_turn_) loop_.wake_outer_loop();
}

}  // namespace rdmarpc::transport
