#pragma once

#include "transport/loop/loop.h"

namespace rdmarpc::transport {

/// A timer for a peer's answer. If it comes due while this process is not running, as after Ctrl-Z,
/// the peer has not had its chance, and its answer may already be here. So a deadline that is found
/// late is put off, once.
class Deadline {
 public:
  Deadline(Loop& loop, Job on_expiry)
      : loop_(loop), on_expiry_(std::move(on_expiry)), timer_(loop, [this] { on_timer(); }) {}

  void start(Duration allowed) { start_at(loop_.after(allowed), allowed); }
  /// `allowed` is the whole time that ends at `when`.
  void start_at(TimePoint when, Duration allowed) {
    longest_extension_ = allowed;
    timer_.start_at(when);
  }
  void stop() { timer_.stop(); }
  [[nodiscard]] bool running() const { return timer_.running(); }

 private:
  static constexpr std::chrono::milliseconds kLate{100};
  static constexpr std::chrono::seconds kTimeToCatchUp{1};

  void on_timer() {
    const Duration lateness = loop_.recent() - timer_.due();
    if (lateness < kLate || longest_extension_ == Duration::zero()) return on_expiry_();
    timer_.start(std::min(std::exchange(longest_extension_, {}), lateness + kTimeToCatchUp));
  }

  Loop& loop_;
  Job on_expiry_;
  Duration longest_extension_{};
  Timer timer_;
};

}  // namespace rdmarpc::transport
