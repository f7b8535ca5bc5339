// The one interface between RPC-over-RDMA and verbs, software iWARP or the simulator.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transport/context.h"
#include "transport/listener.h"
#include "transport/memory/lasting_keys.h"
#include "transport/route.h"

namespace rdmarpc::transport {

enum class Access : std::uint8_t { kRemoteRead, kRemoteWrite };

struct RemoteAddress {
  std::uint32_t key = 0;
  std::uint64_t offset = 0;
};

enum class Opcode : std::uint8_t { kSend, kSendInvalidate, kWrite, kRead, kBind, kInvalidate };

struct WorkRequest {
  Opcode opcode = Opcode::kSend;
  /// Lent until the chain completes. A Read's sink comes from QueuePair::sink_pool().
  Bytes local{};
  /// Write and Read use both fields; Bind and both kinds of invalidation use the key.
  RemoteAddress remote{};

  [[nodiscard]] MutableBytes sink() const {
    return {const_cast<std::byte*>(local.data()), local.size()};
  }
};

using WorkId = std::uint64_t;

/// What an end would like. A device or the peer may allow less.
struct QueuePairOptions {
  std::uint32_t send_slots = 1;
  std::uint32_t receives = 1;  ///< Posted before the connection is made.
  std::uint32_t receive_bytes = 1024;
  std::uint32_t ird = 0;
  std::uint32_t ord = 0;

  /// How long a peer may fail to acknowledge what is sent to it.
  Duration peer_timeout = std::chrono::seconds(30);
  Route route{};

  // For rdma:// only.
  /// How long the adapter waits before it sends a packet again: 4.096 us times 2 to this power.
  std::optional<std::uint8_t> ack_timeout{};
  bool relaxed_ordering = true;
  std::shared_ptr<LastingKeys> lasting_keys{};  ///< A client's.

  // For iwarp:// only.
  bool crc = false;
  std::uint32_t mpa_revision = 2;
  std::uint32_t blind_ord = 1;  ///< The ORD when the peer's MPA frame does not give its IRD.
};

struct Capabilities {
  std::uint32_t send_slots = 0;
  std::uint32_t receives = 0;
  bool sends_invalidate = false;
  bool accepts_invalidate = false;  ///< The peer may invalidate our keys.
  /// Invalidating a key also stops a transfer that has begun, and the key stays dead until it is
  /// released. Without this, only closing the connection takes memory back from an active peer.
  bool revokes_in_flight = false;
  bool notices_lost_peer = false;  ///< Even while nothing is posted.
};

/// An established connection.
struct Link {
  Capabilities capabilities{};
  std::uint32_t ird = 0;
  std::uint32_t ord = 0;
  std::vector<std::byte> peer_private_data{};
  std::string device{};            ///< rdma:// only.
  std::uint32_t mpa_revision = 0;  ///< iwarp:// only.
  bool crc = false;                ///< iwarp:// only.
  std::uint64_t pinned_bytes = 0;  ///< rdma:// only: its queues and Receives.
};

/// A reliable connection. For the loop's thread. Events come from the loop, never from inside one
/// of these functions. Destroying it, outside its own events or in on_closed(), closes it at once.
class QueuePair {
 public:
  class Events {
   public:
    /// Asked when the device is known, for each try at setting the connection up.
    virtual std::vector<std::byte> private_data(const Capabilities& capabilities) = 0;
    virtual void on_established(const Link& link) = 0;
    /// `message` is lent until this returns. All earlier Writes of the peer are in place.
    /// `invalidated` is a key of ours that the message revoked.
    virtual void on_receive(Bytes message, std::optional<std::uint32_t> invalidated) = 0;
    /// A chain is done, and its slots and memory are free. An adapter completes chains in posting
    /// order; software may let a chain overtake one of another kind, such as a Read.
    virtual void on_complete(WorkId id) = 0;
    /// The last event. Every key is revoked and all lent memory is free; nothing more completes.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Events() = default;
  };

  virtual ~QueuePair() = default;

  /// Connects or accepts. on_established() or on_closed() follows.
  void start(Events& events) {
    events_ = &events;
    begin();
  }
  /// on_closed() follows, with the first reason given, and no other event.
  void close(Error why) {
    if (closed()) return;
    failure_ = std::move(why);
    closer_.schedule();
  }
  [[nodiscard]] bool closed() const { return failure_.has_value(); }

  [[nodiscard]] virtual const SocketAddress& peer() const = 0;
  /// Of what it has received, only Read Responses count.
  [[nodiscard]] virtual Traffic traffic() const { return {}; }
  virtual BufferPool& sink_pool() { return *context_.pool; }

  /// Replaces consumed Receives, ahead of any Send that is posted later.
  virtual void post_receives(std::uint32_t count) = 0;
  /// Names a key for `memory`, which is not empty. It works from its Bind, and possibly earlier,
  /// until it is invalidated.
  virtual Result<RemoteAddress> reserve_key(Bytes memory, Access access) = 0;
  /// Lets a key that is invalidated, or was never bound, name other memory.
  virtual void release_key(std::uint32_t key) = 0;
  /// Queues a chain with one completion. Each request takes a send-queue slot, which the caller
  /// counts. A Read is a chain by itself; beyond ORD, it holds up everything behind it.
  /// What is posted in one turn of the loop shares its doorbells or system calls.
  virtual void post(WorkId id, std::span<const WorkRequest> chain) = 0;

  /// For `rdmarpc check`, which must see what a server does while its Reads are outstanding.
  /// False on an adapter, which answers them by itself.
  virtual bool hold_read_responses(bool /*hold*/) { return false; }
  [[nodiscard]] virtual std::size_t unanswered_reads() const { return 0; }

 protected:
  explicit QueuePair(Context& context)
      : context_(context), closer_(*context.loop, [this] {
          tear_down();
          events_->on_closed(*std::exchange(failure_, Error{}));
        }) {}

  virtual void begin() = 0;
  /// Ends all access to memory.
  virtual void tear_down() = 0;

  /// For the work of each of its tasks and timers.
  template <typename Work>
  void close_if_out_of_memory(Work work) {
    if (!had_memory(work)) close(out_of_memory());
  }
  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] Events& events() const { return *events_; }
  void count(const WorkRequest& request) const {
    TransportCounters& counters = context_.counters;
    if (request.opcode <= Opcode::kSendInvalidate) ++counters.sends;
    if (request.opcode == Opcode::kWrite) ++counters.writes;
    if (request.opcode == Opcode::kRead) ++counters.reads;
  }

 private:
  Context& context_;
  Events* events_ = nullptr;
  std::optional<Error> failure_;
  Task closer_;
};

class Provider;
using WarningHandler = UniqueFunction<void(std::string_view)>;

/// A connection that a peer has asked for. It may go to another thread. Destroying it refuses it.
struct Incoming {
  SocketAddress peer;
  /// For one call, with any provider of the listener's kind.
  UniqueFunction<std::unique_ptr<QueuePair>(Provider&, const QueuePairOptions&)> accept;
};

/// Makes queue pairs, and outlives them. For the loop's thread.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::unique_ptr<QueuePair> connect(const SocketAddress& address,
                                             const QueuePairOptions& options) = 0;
  virtual Result<std::unique_ptr<Listener>> listen(const SocketAddress& address,
                                                   AcceptHandler<Incoming> on_accept) = 0;
  /// Some devices take a connection's route from its listener, and not from its options.
  virtual Result<std::unique_ptr<Listener>> listen_on_route(const SocketAddress& address,
                                                            const Route& /*route*/,
                                                            AcceptHandler<Incoming> on_accept) {
    return listen(address, std::move(on_accept));
  }
  /// `handler` hears what befalls a device and no one connection, such as a port going down.
  virtual void on_warning(WarningHandler&& /*handler*/) {}
};

}  // namespace rdmarpc::transport
