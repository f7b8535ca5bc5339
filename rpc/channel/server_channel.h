// The server's side of a connection, on either channel. For the loop's thread.
#pragma once

#include <rdmarpc/connection_info.h>

#include "rpc/channel/admission.h"
#include "rpc/channel/settings.h"
#include "rpc/channel/stall_clock.h"
#include "transport/stream/stream.h"

namespace rdmarpc::channel {

/// What the connections of one server share.
struct ServerResources {
  transport::Context& context;
  std::shared_ptr<Recycler<ServerCall>> calls;
  std::shared_ptr<MemoryBudget> budget;
  /// For MemoryBudget::inline_bytes. Grants shrink from half of it. Beyond it, a connection that
  /// holds more than its share is closed.
  std::uint64_t inline_limit = 0;
  std::uint64_t connections = 0;
  /// Both can change. The first caps the grant of connections whose URL has none, and the second
  /// of all.
  std::uint32_t credits = proto::kMaxCredits;
  std::uint32_t max_grant = proto::kMaxCredits;
  /// Some handler needs its calls in order of arrival.
  bool keeps_order = false;
  /// Calls that arrive now are never started, so that none runs and then loses its reply.
  bool draining = false;
  bool measures_time = false;
  ByWait<transport::Duration> waited{};
  ChunkCounts chunks{};
  /// Calls that a handler or worker still has, though their connection has closed.
  transport::List<ServerCall, LiveTag> orphans{};
};

/// Keeps a connection's calls, admits them against the memory budget, and watches the peer.
class ServerChannel {
 public:
  class Events {
   public:
    virtual void on_connected(const ConnectionInfo& info) = 0;
    /// The call's message is whole. It comes back through finish().
    virtual void on_call(ServerCallHandle call) = 0;
    /// Whether this call must wait for earlier ones that are still being read.
    [[nodiscard]] virtual bool needs_order(Bytes message) const = 0;
    /// Whether its replies are cached, which says that it changes something.
    [[nodiscard]] virtual bool makes_changes(Bytes message) const = 0;
    /// The memory that its handler has said it takes for the reply.
    [[nodiscard]] virtual std::uint64_t reply_bytes(Bytes message) const = 0;
    /// Something is wrong with a call, though the connection goes on.
    virtual void on_warning(std::string_view message) = 0;
    /// The last event. The channel may be destroyed inside it.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Events() = default;
  };

  ServerChannel(const ServerChannel&) = delete;
  ServerChannel& operator=(const ServerChannel&) = delete;
  virtual ~ServerChannel();

  virtual void start() = 0;
  virtual void close(Error why) = 0;
  [[nodiscard]] const transport::SocketAddress& peer() const { return peer_; }
  [[nodiscard]] std::uint32_t live_calls() const { return live_count_; }

  /// Whether a call from before the draining is left, or a reply that closing could still lose.
  [[nodiscard]] bool is_busy() const {
    return (!live_.empty() && !live_.front().too_late) || traffic().unacknowledged > 0;
  }
  /// For when an address that holds no memory has been waiting for some, and nobody gives any back.
  void on_starvation();
  virtual void describe(ConnectionStatus& status) const;

  /// Sends the call's reply, unless its connection has been told to close.
  static void finish(ServerCallHandle call);

 protected:
  ServerChannel(ServerResources& resources, const transport::SocketAddress& peer,
                const Settings& settings, Events& events);

  virtual void on_admitted(ServerCall& call) = 0;
  /// Leads to retire().
  virtual void send_reply(ServerCall& call) = 0;
  /// Nothing has come for a while. A channel that cannot tell otherwise whether the peer is still
  /// there sends something, and calls note_probed() when that has gone. Returns whether it did.
  virtual bool probe() { return false; }
  [[nodiscard]] virtual transport::Traffic traffic() const = 0;

  void enter(ServerCall& call, WaitingFor stage) {
    if (resources_.measures_time) measure(call);
    call.stage = stage;
  }
  /// `bytes` is what its message takes apart from the bulk budget.
  ServerCall& open_call(std::size_t bytes);
  /// Calls on_admitted() once `bytes` of the budget are the call's. Those whose message is not yet
  /// `whole` have a queue of their own, so that a peer's slow data holds up no other call.
  void admit(ServerCall& call, std::uint64_t bytes, bool whole);
  /// Gives back what the call holds of the budget beyond `bytes`.
  static void shrink(ServerCall& call, std::uint64_t bytes);
  /// Counts more of the call's memory as inline, and closes the connection if that is too much.
  void charge_inline(ServerCall& call, std::size_t bytes);
  /// The peer has given some of the data that it owes.
  void note_received() { inbound_.note_progress(); }
  void note_probed() {
    probing_ = false;
    outbound_.note_progress();
  }
  void deliver(ServerCall& call);
  /// For a call that will never be delivered, and so must hold up no later one.
  void withdraw(ServerCall& call);
  void retire(ServerCall& call);

  [[nodiscard]] std::uint32_t grant() const;
  [[nodiscard]] transport::Context& context() const { return resources_.context; }
  [[nodiscard]] ChunkCounts& chunk_counts() const { return resources_.chunks; }
  Settings& settings() { return settings_; }
  [[nodiscard]] Events& events() const { return events_; }

 private:
  void measure(ServerCall& call);
  void count_answer(const ServerCall& call) const;
  void admitted(ServerCall& call);
  void check_peer();
  /// `patience` is for a peer that holds memory while others wait for it.
  void close_if_stalled(transport::Duration patience);
  void warn_if_results_exceed_bound(const ServerCall& call);
  void lend(ServerCall& call);
  void deliver_held();

  ServerResources& resources_;
  transport::SocketAddress peer_;
  std::shared_ptr<MemoryBudget::Account> account_;
  Settings settings_;
  Events& events_;
  transport::List<ServerCall, LiveTag> live_;  ///< Owns those that are not lent.
  transport::List<ServerCall, ArrivalTag> undelivered_;
  AdmissionQueue incoming_;
  AdmissionQueue arrived_;
  std::uint32_t live_count_ = 0;
  std::uint64_t inline_bytes_ = 0;

  transport::Timer check_timer_;
  transport::TimePoint last_look_;
  StallClock inbound_;
  StallClock outbound_;
  int quiet_checks_ = 0;
  bool probing_ = false;
  bool warned_of_results_ = false;
};

CallStatus status_of(const ServerCall& call);

std::unique_ptr<ServerChannel> accept_rdma(ServerResources& resources,
                                           std::unique_ptr<transport::QueuePair> queue_pair,
                                           const Settings& settings, ServerChannel::Events& events);
std::unique_ptr<ServerChannel> accept_tcp(ServerResources& resources, transport::Socket socket,
                                          const Settings& settings, ServerChannel::Events& events);

}  // namespace rdmarpc::channel
