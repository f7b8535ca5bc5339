#pragma once

#include <optional>

#include "rpc/channel/rdma/window.h"
#include "rpc/channel/server_call.h"

namespace rdmarpc::channel {

/// Keeps a connection's Reads within ORD. One more would wait in the send queue, and every reply
/// would wait behind it; so the excess waits here, where it holds up nothing else. Calls take
/// turns, a Read each, so that a long chunk cannot starve a short one.
class ReadThrottle {
 public:
  struct Turn {
    ServerCall* call = nullptr;
    proto::ReadPlan::Read read;
    bool is_last = false;
  };

  void set_depth(std::uint32_t depth) { depth_.set_limit(depth); }
  [[nodiscard]] std::uint32_t depth() const { return depth_.limit(); }
  [[nodiscard]] std::uint32_t outstanding() const { return depth_.limit() - depth_.available(); }
  [[nodiscard]] std::uint64_t queued() const {
    std::uint64_t count = 0;
    for (const ServerCall& call : waiting_)
      count += call.read_plan.reads().size() - call.reads_posted;
    return count;
  }

  /// The call's plan has at least one Read.
  void add(ServerCall& call) {
    call.reads_posted = call.reads_done = 0;
    waiting_.push_back(call);
  }

  /// The Read to post now, if any.
  std::optional<Turn> next() {
    if (waiting_.empty() || depth_.available() == 0) return std::nullopt;
    depth_.take(1);
    ServerCall& call = transport::pop_front(waiting_);
    const auto reads = call.read_plan.reads();
    const Turn turn{&call, reads[call.reads_posted++], call.reads_posted == reads.size()};
    if (!turn.is_last) waiting_.push_back(call);
    return turn;
  }

  /// Returns whether that was the call's last Read.
  bool complete(ServerCall& call) {
    depth_.give_back(1);
    return ++call.reads_done == call.read_plan.reads().size();
  }

 private:
  Window depth_;
  transport::List<ServerCall, WaitingTag> waiting_;
};

}  // namespace rdmarpc::channel
