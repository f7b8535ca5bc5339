#pragma once

#include "rpc/server/reply_store.h"

namespace rdmarpc::detail {

/// Answers a call that is sent again with the reply of its original, which may have come to another
/// loop that has the same store. For the loop's thread.
class ReplyCache : public std::enable_shared_from_this<ReplyCache> {
 public:
  struct Bounds {
    std::uint64_t bytes = 0;
    transport::Duration age{};
  };
  using Resume = UniqueFunction<void(channel::ServerCall&, Request)>;

  /// `resume` gets back a call that waited for an original that never ran.
  ReplyCache(std::shared_ptr<transport::Loop> loop, std::shared_ptr<ReplyStore> store,
             Resume resume);

  void set_bounds(Bounds bounds) {
    age_ = bounds.age;
    store_->set_most_bytes(bounds.bytes);
  }

  /// True if the call has been answered, or waits for its original. If not, it is an original.
  bool intercept(channel::ServerCall& call, Request& request);
  /// By its address and XID alone, for a call whose arguments are not whole.
  [[nodiscard]] bool may_know(const channel::ServerCall& call) const {
    return store_->has_xid(call.inbound.peer.host(), call.handling.header.xid);
  }
  /// After this, any thread may destroy it.
  void close();

  /// Of its whole store.
  [[nodiscard]] std::uint64_t bytes() const { return closed_ ? 0 : store_->bytes(); }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  void on_answered(ReplyStore::Place place, const channel::ServerCall& original);
  void answer_copy(ReplyStore::Copy copy, const ReplyStore::Reply& reply, bool original_ran);
  void expire();

  std::shared_ptr<transport::Loop> loop_;
  std::shared_ptr<ReplyStore> store_;
  transport::Duration age_{};
  Resume resume_;
  std::uint64_t hits_ = 0;
  bool closed_ = false;
  transport::Timer expiry_;
};

}  // namespace rdmarpc::detail
