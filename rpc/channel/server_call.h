#pragma once

#include <vector>

#include <rdmarpc/server_status.h>

#include "proto/rpc_message.h"
#include "proto/rpcrdma/read_plan.h"
#include "rpc/channel/memory_budget.h"
#include "rpc/channel/outbound_message.h"
#include "rpc/channel/recycler.h"
#include "transport/socket_address.h"

namespace rdmarpc::channel {

class AdmissionQueue;
class ServerChannel;
struct LiveTag;
struct ArrivalTag;
struct WaitingTag;

/// One call in the server, from its arrival until its reply has gone. While it is lent to a
/// handler, which may be on any thread, the loop changes only its links, its channel and its
/// budget.
struct ServerCall : Recycler<ServerCall>::Record,
                    transport::ListHook<LiveTag>,
                    transport::ListHook<ArrivalTag>,   // Until a handler has it.
                    transport::ListHook<WaitingTag> {  // For memory, Read depth or the socket.
  ServerCall(std::shared_ptr<transport::Loop> owner, transport::BufferPool& buffers)
      : loop(std::move(owner)), pool(buffers), reply(buffers) {}

  void reset() {
    reply.clear();
    if (on_release) std::exchange(on_release, {})();
    on_answered = {};
    started = failed = false;
    queued.store(false, std::memory_order_relaxed);
    queued_for = {};
    statistics = nullptr;
    message = {};
    pool.empty(storage);
    scratch.clear();
    pool.empty(send);
    account.reset();
    budget.reset();
    budget_bytes = 0;
    chunks_agree = true;
    max_results.reset();
  }

  [[nodiscard]] bool lent() const { return stage == WaitingFor::kHandler; }

  std::shared_ptr<transport::Loop> loop;
  transport::BufferPool& pool;
  ServerChannel* channel = nullptr;        ///< Null once the connection has closed.
  WaitingFor stage = WaitingFor::kMemory;  ///< Never kWorker: see `queued`.
  std::atomic<bool> queued = false;        ///< It is lent, and waits for a worker.
  transport::TimePoint arrived;
  transport::TimePoint staged;  ///< When its stage began, if time is measured.
  transport::Duration queued_for{};
  ProcedureStatistics* statistics = nullptr;  ///< Valid while `channel` is.
  bool failed = false;
  bool too_late = false;
  bool over_rdma = false;
  bool silent = false;  ///< On TCP, the reply is not sent.
  transport::SocketAddress peer;
  std::shared_ptr<MemoryBudget> budget;  ///< These two are set once it has outlived its connection.
  std::shared_ptr<MemoryBudget::Account> account;
  std::uint64_t budget_bytes = 0;
  std::uint64_t inline_bytes = 0;
  AdmissionQueue* admitted_by = nullptr;

  transport::Buffer storage;
  Bytes message;             ///< The whole RPC call, in `storage`.
  bool chunks_agree = true;  ///< With their length words.
  proto::CallHeader header;
  XdrReader arguments;

  OutboundMessage reply;
  std::size_t reply_room = 0;              ///< For its stream: inline, or in the Reply chunk.
  std::optional<std::size_t> max_results;  ///< What its service has declared.
  std::vector<transport::Buffer> scratch;
  UniqueFunction<void()> on_release;
  /// Runs on the loop when it comes back from its handler, even if its connection has closed.
  UniqueFunction<void(ServerCall&)> on_answered;
  transport::Job work;   ///< While it waits for a worker. This owns the call.
  bool started = false;  ///< Its handler has had it.

  // For RPC-over-RDMA only.
  proto::TransportHeader chunks;
  proto::ReadPlan read_plan;
  MutableBytes rebuilt;
  std::size_t reads_posted = 0;
  std::size_t reads_done = 0;
  transport::Buffer send;
};

using ServerCallHandle = Recycler<ServerCall>::Handle;

}  // namespace rdmarpc::channel
