#pragma once

#include <atomic>
#include <utility>

#include <rdmarpc/function.h>

namespace rdmarpc::channel {

/// Whether a call's connection is still open, and what its handler wants done when it closes. The
/// handler may be on any thread, so the state says who may touch the action.
class CallerPresence {
 public:
  using Action = UniqueFunction<void()>;

  [[nodiscard]] bool is_gone() const { return state_ == State::kGone; }

  /// For whoever has the Request. False if the caller has already gone.
  bool watch(Action action) {
    State watched = State::kWatched;
    if (!state_.compare_exchange_strong(watched, State::kPresent) && is_gone()) return false;
    action_ = std::move(action);
    State present = State::kPresent;
    if (state_.compare_exchange_strong(present, State::kWatched)) return true;
    action_ = {};
    return false;
  }

  /// For the loop. Returns the action, if there is one.
  Action leave() {
    return state_.exchange(State::kGone) == State::kWatched ? std::exchange(action_, {}) : Action();
  }

  /// For the call's one owner, when it ends.
  void reset() {
    if (state_.load(std::memory_order_relaxed) == State::kPresent) return;
    state_ = State::kPresent;
    action_ = {};
  }

 private:
  enum class State : std::uint8_t { kPresent, kWatched, kGone };

  std::atomic<State> state_ = State::kPresent;
  Action action_;
};

}  // namespace rdmarpc::channel
