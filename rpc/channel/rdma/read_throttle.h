#pragma once

#include <optional>

#include "rpc/channel/rdma/window.h"
#include "rpc/channel/server_call.h"

namespace rdmarpc::channel {

/// Keeps a connection's Reads within ORD. One more would wait in the send queue, and every reply
/// would wait behind it; so the excess waits here, where it holds up nothing else. Calls take
/// turns, a Read each, so that a long chunk cannot starve a short one.
///
/// It owns a call from add() until its last Read has completed.
class ReadThrottle {
 public:
  struct NextRead {
    ServerCall* call = nullptr;
    proto::ReadPlan::Read read;
    bool is_last = false;
  };

  void set_depth(std::uint32_t depth) { depth_.set_limit(depth); }
  [[nodiscard]] std::uint32_t depth() const { return depth_.limit(); }
  [[nodiscard]] std::uint32_t outstanding() const { return depth_.limit() - depth_.available(); }
  [[nodiscard]] std::uint64_t queued() const {
    std::uint64_t count = 0;
    for (const ServerCall& call : with_reads_to_post_) {
      count += call.chunks.read_plan.reads().size() - call.chunks.reads_posted;
    }
    return count;
  }

  /// The call's plan has at least one Read.
  void add(ServerCallHandle call) {
    call->chunks.reads_posted = call->chunks.reads_done = 0;
    with_reads_to_post_.push(std::move(call));
  }

  /// The Read to post now, if any.
  std::optional<NextRead> next() {
    if (with_reads_to_post_.empty() || depth_.available() == 0) return std::nullopt;
    depth_.take(1);
    ServerCallHandle call = with_reads_to_post_.pop();
    const auto reads = call->chunks.read_plan.reads();
    const std::size_t index = call->chunks.reads_posted++;
    const NextRead next{call.get(), reads[index], index + 1 == reads.size()};
    (next.is_last ? with_all_posted_ : with_reads_to_post_).push(std::move(call));
    return next;
  }

  /// Gives the call back if that was its last Read.
  ServerCallHandle complete(ServerCall& call) {
    depth_.give_back(1);
    if (++call.chunks.reads_done < call.chunks.read_plan.reads().size()) return {};
    return with_all_posted_.take(call);
  }

 private:
  Window depth_;
  CallQueue with_reads_to_post_;
  CallQueue with_all_posted_;
};

}  // namespace rdmarpc::channel
