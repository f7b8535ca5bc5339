#pragma once

#include <optional>
#include <vector>

#include "rpc/channel/rdma/chain_tag.h"
#include "rpc/channel/rdma/window.h"
#include "transport/loop/fifo.h"
#include "transport/provider.h"

namespace rdmarpc::channel {

/// Owns a queue pair's send-queue slots. Chains wait here, in order, until there is room.
class SendQueue {
 public:
  explicit SendQueue(transport::QueuePair& queue_pair) : queue_pair_(queue_pair) {}

  void set_slots(std::uint32_t slots) { slots_.set_limit(slots); }
  [[nodiscard]] std::uint32_t free_slots() const { return slots_.available(); }

  void submit(std::span<const transport::WorkRequest> chain, ChainTag tag) {
    if (waiting_.empty() && chain.size() <= slots_.available()) return post(chain, tag);
    for (const transport::WorkRequest& request : chain) requests_.push(request);
    waiting_.push({to_u32(chain.size()), tag});
    post_waiting();
  }

  /// Returns nothing for an instalment that is not its chain's last.
  std::optional<ChainTag> complete(transport::WorkId id) {
    const Part done = posted_[id];
    free_ids_.push_back(id);
    slots_.give_back(done.requests);
    post_waiting();
    return done.tag;
  }

 private:
  struct Part {
    std::uint32_t requests = 0;
    std::optional<ChainTag> tag;
  };

  void post(std::span<const transport::WorkRequest> chain, std::optional<ChainTag> tag) {
    if (free_ids_.empty()) {
      posted_.emplace_back();  // First, so that a failed allocation leaves no id without a place.
      free_ids_.push_back(posted_.size() - 1);
    }
    const transport::WorkId id = free_ids_.back();
    free_ids_.pop_back();
    posted_[id] = {to_u32(chain.size()), tag};
    slots_.take(to_u32(chain.size()));
    queue_pair_.post(id, chain);
  }

  void post_waiting() {
    while (!waiting_.empty() && slots_.available() > 0) {
      Part& next = waiting_.front();
      // A chain goes whole, unless it needs slots that slow Reads may hold: up to half of them.
      if (next.requests > slots_.available() && next.requests <= slots_.limit() / 2) return;
      instalment_.resize(std::min(next.requests, slots_.available()));
      for (transport::WorkRequest& request : instalment_) request = requests_.pop();
      next.requests -= to_u32(instalment_.size());
      post(instalment_, next.requests == 0 ? waiting_.pop().tag : std::nullopt);
    }
  }

  transport::QueuePair& queue_pair_;
  Window slots_;
  transport::Fifo<Part> waiting_;
  transport::Fifo<transport::WorkRequest> requests_;
  std::vector<transport::WorkRequest> instalment_;
  std::vector<Part> posted_;
  std::vector<transport::WorkId> free_ids_;
};

}  // namespace rdmarpc::channel
