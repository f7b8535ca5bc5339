#pragma once

#include "rpc/channel/server_call.h"

namespace rdmarpc::channel {

/// Keeps a call that must start in order of arrival from overtaking an earlier one of its
/// connection. A call has a place here if it must keep that order, or if its message is still being
/// read, so that nobody knows yet.
class ArrivalOrder {
 public:
  static bool has_place(const ServerCall& call) {
    return call.transport::ListHook<OrderTag>::is_linked();
  }
  static void give_up_place(ServerCall& call) { call.transport::ListHook<OrderTag>::unlink(); }
  /// Before any later call arrives.
  void keep_place(ServerCall& call) {
    if (!has_place(call)) places_.push_back(call);
  }

  [[nodiscard]] bool is_first(const ServerCall& call) const { return &places_.front() == &call; }
  /// For a call that could start, but is not the first.
  void hold(ServerCallHandle call) { held_.push(std::move(call)); }
  /// The held call whose turn has come, if there is one.
  ServerCallHandle next() {
    if (places_.empty() || places_.front().progress.stage() != WaitingFor::kEarlierCall) return {};
    return held_.take(transport::pop_front(places_));
  }

 private:
  transport::List<ServerCall, OrderTag> places_;
  CallQueue held_;
};

}  // namespace rdmarpc::channel
