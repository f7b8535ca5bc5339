// A requester that sends whatever it is given, and waits for what comes back.
#pragma once

#include <deque>

#include "check/reply.h"
#include "check/session.h"

namespace rdmarpc::check {

/// How a connection differs from what the URL says.
struct Offer {
  std::uint32_t credits = 16;
  std::optional<std::uint32_t> ird{};
  bool remote_invalidation = false;
  std::optional<std::uint32_t> send_bytes{};
  std::optional<std::uint32_t> receive_bytes{};
  /// In place of ours. It must mean what none does: no invalidation, and 1,024 bytes each way.
  std::optional<Data> private_data{};
};

/// One connection. No wait is longer than the plan's timeout. A function that cannot return what
/// it should, because the connection is lost or the time is up, throws Exception.
class Peer final : transport::QueuePair::Events {
 public:
  /// How long to wait for something that should not come.
  static constexpr transport::Duration kGrace = std::chrono::milliseconds(200);
  /// What a chunk holds until the server writes to it.
  static constexpr std::byte kUntouched{0xa5};

  explicit Peer(Session& session, Offer offer = {});
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] const transport::Link& link() const { return link_; }
  /// The inline thresholds and remote invalidation, from both ends' private data.
  [[nodiscard]] const proto::PrivateData& agreed() const { return agreed_; }
  /// The calls that may be in flight now.
  [[nodiscard]] std::uint32_t window() const { return std::clamp(grant_, 1U, offer_.credits); }
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

  /// Each segment has a key of its own, which works from the next Send on.
  Chunk expose(const Lengths& lengths, transport::Access access);
  void send_bytes(Bytes message);
  /// The call asks for the offer's credits.
  void send(Call call);

  /// The next message, whichever call it answers.
  Result<Reply> try_receive() { return try_receive(session_.plan().timeout); }
  Result<Reply> try_receive(transport::Duration limit);
  /// Does not wait.
  bool has_reply() {
    return wait({}, [this] { return !received_.empty(); });
  }
  /// For the only call in flight.
  Reply exchange(const Call& call);
  /// Calls procedure 0, which shows that the connection works, and brings a grant.
  void ping();

  /// Runs the connection until `done` holds, it is lost, or `limit` has passed. Returns `done()`.
  bool wait(transport::Duration limit, const std::function<bool()>& done);
  transport::QueuePair& queue_pair() { return *queue_pair_; }

 private:
  [[nodiscard]] transport::QueuePairOptions options() const;
  [[nodiscard]] Error lost_or_late(transport::Duration limit) const;
  MutableBytes take_memory(std::size_t size);

  std::vector<std::byte> private_data(const transport::Capabilities& capabilities) override;
  void on_established(const transport::Link& link) override;
  void on_receive(Bytes message, std::optional<std::uint32_t> invalidated) override;
  void on_complete(transport::WorkId slots) override { free_slots_ += slots; }
  void on_closed(const Error& why) override { failure_ = why; }

  Session& session_;
  Offer offer_;
  proto::PrivateData announced_;
  proto::PrivateData agreed_;
  transport::Link link_;
  bool established_ = false;
  std::optional<Error> failure_;
  std::uint32_t grant_ = 1;
  std::uint64_t free_slots_ = 0;
  std::vector<transport::WorkRequest> binds_;
  std::deque<Reply> received_;
  /// Kept to the end, since a faulty server may use a chunk at any time.
  std::vector<transport::Buffer> memory_;
  std::unique_ptr<transport::QueuePair> queue_pair_;  ///< Last, so that it goes before its memory.
};

/// Ends the check unless `reply` has the call's XID.
void require_xid(const Call& call, const Reply& reply);

}  // namespace rdmarpc::check
