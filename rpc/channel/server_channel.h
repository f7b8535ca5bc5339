// The server's side of a connection, on either channel. For the loop's thread.
#pragma once

#include <rdmarpc/connection_info.h>

#include "rpc/channel/arrival_order.h"
#include "rpc/channel/call_statistics.h"
#include "rpc/channel/grant.h"
#include "rpc/channel/peer_watch.h"
#include "rpc/channel/reverse/wire.h"
#include "transport/stream/stream.h"

namespace rdmarpc::channel {

/// What the connections on one loop of a server share.
struct ServerResources {
  transport::Context& context;
  std::shared_ptr<Recycler<ServerCall>> calls;
  std::shared_ptr<MemoryBudget> budget;
  GrantLimits grant_limits{};
  CallStatistics statistics{};
  /// Calls that arrive now are never started, so that none runs and then loses its reply.
  bool draining = false;
  /// Calls that a handler or worker still has, though their connection has closed.
  Roster orphans{};
  /// The same, until their handlers have been told. That cannot be done while a channel is dying.
  Roster new_orphans{};
};

/// What a call needs before its handler may start.
struct CallNeeds {
  /// What the handler will allocate for the reply. On RDMA the call's chunks say that instead.
  std::uint64_t reply_bytes = 0;
  bool in_order = false;
};

/// Takes a connection's calls from one stage to the next (see progress.h). A responder derives from
/// it, and moves their bytes.
class ServerChannel : public PeerWatch::Owner {
 public:
  class Events {
   public:
    virtual void on_connected(const ConnectionInfo& info) = 0;
    /// Only `head`, the start of the call's message, is there. True if the call has been given a
    /// reply all the same.
    virtual bool answers_early(ServerCall& call, Bytes head) = 0;
    /// The call's message is whole. Hand the call to schedule() before returning, or close.
    virtual void on_message(ServerCallHandle call) = 0;
    /// The call has what it needs, and is now lent. It comes back through finish().
    virtual void on_ready(ServerCallHandle call) = 0;
    /// The results that are about to be sent are larger than Handling::max_results.
    virtual void on_large_results(const ServerCall& call, std::size_t bytes) = 0;
    /// Something is wrong with a call, though the connection goes on.
    virtual void on_warning(std::string_view message) = 0;
    /// The last event. The channel may be destroyed inside it.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Events() = default;
  };

  ServerChannel(const ServerChannel&) = delete;
  ServerChannel& operator=(const ServerChannel&) = delete;
  virtual ~ServerChannel() = default;

  virtual void start() = 0;
  /// Null for a channel that is itself the reverse direction.
  virtual ReverseWire* reverse_wire() { return nullptr; }
  /// Leads to on_ready(), at once if nothing is lacking.
  void schedule(ServerCallHandle call, CallNeeds needs);
  /// Sends the call's reply, unless its connection has closed.
  static void finish(ServerCallHandle call);

  [[nodiscard]] const transport::SocketAddress& peer() const { return peer_; }
  [[nodiscard]] std::uint32_t live_calls() const { return live_count_; }
  /// Whether a call from before the draining is left, or a reply that closing could still lose.
  [[nodiscard]] bool is_busy() const;
  virtual void describe(ConnectionStatus& status) const;
  PeerWatch& peer_watch() { return peer_watch_; }

 protected:
  /// On TCP, smaller calls and replies count as inline ones do on RDMA.
  static constexpr std::size_t kUnbudgetedBytes = 4 * kKiB;

  ServerChannel(ServerResources& resources, const transport::SocketAddress& peer,
                const Settings& settings, Events& events);
  /// A responder's destructor must start with this, since its queues then drop their calls.
  void disown_calls();

  /// The call has memory for the rest of its message. Leads to deliver().
  virtual void receive_rest(ServerCallHandle call) = 0;
  /// Drops the call when the peer has taken the reply.
  virtual void send_reply(ServerCallHandle call) = 0;

  /// `inline_bytes` is what its message takes apart from the bulk budget.
  ServerCallHandle open_call(std::size_t inline_bytes);
  /// For a call whose message is not whole yet. Leads to receive_rest().
  void admit(ServerCallHandle call, std::uint64_t bytes);
  /// For a call whose message is whole.
  void deliver(ServerCallHandle call);
  /// For a call that is delivered later, and that no later one may overtake meanwhile.
  void keep_place(ServerCall& call) { order_.keep_place(call); }
  /// For a call that need not wait for earlier ones, and must not hold up later ones.
  void leave_order(ServerCall& call);
  /// It may admit calls, and start them.
  void waive_share_of_memory(bool waived) { admission_.waive_share(waived); }
  void step(ServerCall& call, WaitingFor next) {
    resources_.statistics.end_stage(call);
    call.progress.step_to(next);
  }
  void warn_of_oversized_call(std::uint64_t bytes);

  Grant& grant() { return grant_; }
  [[nodiscard]] const Grant& grant() const { return grant_; }
  [[nodiscard]] transport::Context& context() const { return resources_.context; }
  [[nodiscard]] ChunkCounts& chunk_counts() const { return resources_.statistics.chunks; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Events& events() const { return events_; }

 private:
  friend struct ServerCall;  // For retire().

  void count_inline(ServerCall& call, std::size_t bytes);
  void close_for_inline_memory();
  void admit_reply(ServerCallHandle call, std::uint64_t bytes);
  void on_admitted(ServerCallHandle call);
  void start_in_turn(ServerCallHandle call);
  void start_held_calls();
  void lend(ServerCallHandle call);
  void check_size_of_results(const ServerCall& call);
  void retire(ServerCall& call);

  ServerResources& resources_;
  transport::SocketAddress peer_;
  Settings settings_;
  Events& events_;
  Roster live_;  ///< All its calls, the oldest first.
  std::uint32_t live_count_ = 0;
  Admission admission_;
  Grant grant_;
  ArrivalOrder order_;
  PeerWatch peer_watch_;
  CallQueue too_late_;  ///< They came while the server was draining, and wait for the close.
};

std::unique_ptr<ServerChannel> accept_rdma(ServerResources& resources,
                                           std::unique_ptr<transport::QueuePair> queue_pair,
                                           const Settings& settings, ServerChannel::Events& events);
std::unique_ptr<ServerChannel> accept_tcp(ServerResources& resources, transport::Socket socket,
                                          const Settings& settings, ServerChannel::Events& events);
/// For the calls that a client's server makes to it.
std::unique_ptr<ServerChannel> accept_reverse(ServerResources& resources, ReverseWire& wire,
                                              const transport::SocketAddress& peer,
                                              const Settings& settings,
                                              ServerChannel::Events& events);

}  // namespace rdmarpc::channel
