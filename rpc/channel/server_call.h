// One call in the server, from its arrival until its reply has gone. Its data is in parts, each of
// which has one writer. progress.h says who owns the whole at each stage.
#pragma once

#include <vector>

#include "proto/rpc_message.h"
#include "proto/rpcrdma/read_plan.h"
#include "rpc/channel/caller_presence.h"
#include "rpc/channel/memory_budget.h"
#include "rpc/channel/outbound_message.h"
#include "rpc/channel/pace.h"
#include "rpc/channel/progress.h"
#include "rpc/channel/rdma/chain_tag.h"
#include "rpc/channel/recycler.h"
#include "rpc/channel/release_actions.h"
#include "transport/schemes.h"

namespace rdmarpc::detail {
class ConnectionLink;
}

namespace rdmarpc::channel {

class AdmissionQueue;
class ServerChannel;
struct ServerCall;

/// What has come from the peer. The channel writes it, until the message is whole.
struct Inbound {
  const transport::Scheme* scheme = nullptr;
  transport::SocketAddress peer;
  transport::Buffer storage;
  Bytes message;               ///< The RPC call, in `storage`.
  std::size_t reply_room = 0;  ///< For the reply's stream: inline, or in the Reply chunk.
  bool is_whole = false;
  bool chunks_agree = true;    ///< Each Read chunk has the size that its length word gives.
  bool too_late = false;       ///< The server was stopping, so the call will never start.
  bool after_hang_up = false;  ///< It waited in the socket of a client that has since closed.
};

/// The call's chunks and their transfers. The RDMA responder writes it.
struct ChunkTransfers {
  /// The call's, which becomes the reply's. It is swapped with the connection's, and not copied.
  std::unique_ptr<proto::TransportHeader> header = std::make_unique<proto::TransportHeader>();
  proto::ReadPlan read_plan;
  std::size_t reads_posted = 0;
  std::size_t reads_done = 0;
  MutableBytes sink;  ///< Where the Reads put the message together.
  /// What the reply may need for its chunks, unless that was taken with the memory for the Reads.
  std::uint64_t reply_bytes = 0;
  transport::Buffer send;
};

/// What the call has of the server's memory budget. Admission writes it.
class MemoryClaim {
 public:
  [[nodiscard]] std::uint64_t bulk_bytes() const { return bulk_bytes_; }

 private:
  friend class Admission;
  friend class AdmissionQueue;

  std::uint64_t inline_bytes_ = 0;
  std::uint64_t wanted_bytes_ = 0;
  std::uint64_t bulk_bytes_ = 0;
  AdmissionQueue* given_by_ = nullptr;
  /// These two are set once the call has outlived its connection.
  std::shared_ptr<MemoryBudget> budget_;
  std::shared_ptr<MemoryBudget::Account> account_;
};

/// The call as RPC sees it, and its answer. The layer above writes it: the dispatcher, and then
/// whoever has the Request.
struct Handling {
  explicit Handling(transport::BufferPool& pool) : reply(pool) {}
  void clear() {
    reply.clear();
    release_actions.run();
    on_answered = {};
    scratch.clear();
    max_results.reset();
    statistics = nullptr;
    started = failed = silent = false;
  }

  /// It stays when the record is used again, most often for the same connection.
  std::shared_ptr<detail::ConnectionLink> link;
  proto::CallHeader header;
  std::optional<Rejection> bad_header;
  XdrReader arguments;
  OutboundMessage reply;
  std::optional<std::size_t> max_results;  ///< What its service has declared.
  std::vector<transport::Buffer> scratch;
  ReleaseActions release_actions;
  /// Runs on the loop when it comes back from its handler, even if its connection has closed.
  UniqueFunction<void(ServerCall&)> on_answered;
  /// While it waits for a worker.
  struct Work {
    transport::Job job;  ///< This holds its Request.
    Pace* pace = nullptr;
    bool is_slow = false;  ///< As its pace was when it came.
  } work;
  ProcedureStatistics* statistics = nullptr;  ///< Valid while its connection is open.
  bool started = false;                       ///< Its handler has had it.
  bool failed = false;
  bool silent = false;  ///< On TCP, the reply is not sent.
};

struct OwnerTag;   ///< For the queue that owns it.
struct RosterTag;  ///< For its connection's list of all calls, or the server's list of orphans.
struct OrderTag;   ///< For its place in ArrivalOrder.

/// While it is lent, the loop changes only its `channel`, `caller` and `memory`, and its place in a
/// roster.
struct ServerCall : Recycler<ServerCall>::Record,
                    ChainSubject,
                    transport::ListHook<OwnerTag>,
                    transport::ListHook<RosterTag>,
                    transport::ListHook<OrderTag> {
  ServerCall(std::shared_ptr<transport::Loop> owner, transport::BufferPool& buffers)
      : loop(std::move(owner)), pool(buffers), handling(buffers) {}

  /// Runs when its handle is dropped, which is how a call ends at any stage.
  void reset();

  const std::shared_ptr<transport::Loop> loop;
  transport::BufferPool& pool;
  ServerChannel* channel = nullptr;  ///< Null once the connection has closed.
  CallerPresence caller;

  Progress progress;
  Inbound inbound;
  ChunkTransfers chunks;
  MemoryClaim memory;
  Handling handling;
};

using ServerCallHandle = Recycler<ServerCall>::Handle;
/// It does not own its calls.
using Roster = transport::List<ServerCall, RosterTag>;

/// Owns the calls that wait for one thing. It never allocates.
class CallQueue {
 public:
  CallQueue() = default;
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;
  ~CallQueue() {
    while (!empty()) pop();
  }

  ServerCall& push(ServerCallHandle call) {
    calls_.push_back(*call);
    return *call.release();
  }
  ServerCallHandle pop() { return take(calls_.front()); }
  /// `call` may be anywhere in this queue.
  ServerCallHandle take(ServerCall& call) {
    calls_.erase(calls_.iterator_to(call));
    return ServerCallHandle(&call);
  }

  [[nodiscard]] bool empty() const { return calls_.empty(); }
  ServerCall& front() { return calls_.front(); }
  [[nodiscard]] auto begin() const { return calls_.begin(); }
  [[nodiscard]] auto end() const { return calls_.end(); }

 private:
  transport::List<ServerCall, OwnerTag> calls_;
};

}  // namespace rdmarpc::channel
