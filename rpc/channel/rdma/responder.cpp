// The server's side of RPC-over-RDMA: a Send arrives, Reads complete the call, and one chain of
// Writes and a Send answers it.
#include "proto/rpcrdma/write_back.h"

#include <fmt/core.h>
#include "rpc/channel/rdma/connection.h"
#include "rpc/channel/rdma/read_throttle.h"
#include "rpc/channel/rdma/reply_chain.h"
#include "rpc/channel/rdma/send_queue.h"
#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

using proto::HeaderCheck;
using proto::RdmaErrcode;
using proto::RdmaProc;
using transport::Opcode;

struct ResponderWork {
  ServerCall* call = nullptr;  ///< Null for a probe.
  bool is_read = false;
};

/// These get no answer (RFC 8166, 4.5 and 4.6.2).
bool is_ignored(Bytes send, const proto::TransportHeader& header) {
  return send.size() < proto::kMinHeaderBytes ||
         (header.vers == proto::kRdmaVersion &&
          (header.proc == RdmaProc::kDone || header.proc == RdmaProc::kError));
}

class RdmaResponder final : public ServerChannel, transport::QueuePair::Events {
 public:
  RdmaResponder(ServerResources& resources, std::unique_ptr<transport::QueuePair> queue_pair,
                const Settings& settings, ServerChannel::Events& events)
      : ServerChannel(resources, queue_pair->peer(), settings, events),
        queue_pair_(std::move(queue_pair)),
        send_queue_(*queue_pair_) {}

  void start() override { queue_pair_->start(*this); }
  void close(Error why) override { queue_pair_->close(std::move(why)); }

  void describe(ConnectionStatus& status) const override {
    ServerChannel::describe(status);
    status.reads_outstanding = throttle_.outstanding();
    status.reads_queued = throttle_.queued();
    status.free_send_slots = send_queue_.free_slots();
  }

 private:
  std::vector<std::byte> private_data(const transport::Capabilities& capabilities) override {
    return encode_private_data(local_private_data(Role::kResponder, settings(), capabilities));
  }

  void on_established(const transport::Link& link) override {
    const ConnectionInfo info = negotiate(Role::kResponder, settings(), link, peer());
    reply_threshold_ = info.inline_reply_bytes;
    invalidates_ = info.remote_invalidation;
    const std::uint32_t slots = link.capabilities.send_slots;
    settings().credits = link.capabilities.receives;
    most_live_calls_ = link.capabilities.receives + slots;
    send_queue_.set_slots(slots);
    // Reads never take all the slots.
    const std::uint32_t depth = std::min(link.ord, std::max(slots / 2, 1U));
    throttle_.set_depth(settings().throttle || depth == 0 ? depth : UINT32_MAX);
    needs_probes_ = !link.capabilities.notices_lost_peer;
    events().on_connected(info);
  }

  void on_receive(Bytes send, std::optional<std::uint32_t> /*invalidated*/) override {
    // Beyond its credits, a client's calls can only be replies that hold a slot each.
    if (live_calls() >= most_live_calls_) {
      return close({ErrorKind::kProtocol, "the client sent more calls than it had credits"});
    }
    ServerCall& call = open_call(send.size());
    XdrReader in(send);
    const HeaderCheck check = proto::decode_header(in, call.chunks);
    if (is_ignored(send, call.chunks)) {
      queue_pair_->post_receives(1);
      withdraw(call);
      return retire(call);
    }
    if (check == HeaderCheck::kBadVersion) return send_error(call, RdmaErrcode::kVers);
    if (check != HeaderCheck::kOk) return send_error(call, RdmaErrcode::kChunk);
    if (!plan_reads(call, in.rest().size())) {
      warn_if_oversized(call, in.rest().size());
      return send_error(call, RdmaErrcode::kChunk);
    }
    call.message = context().pool->fill(call.storage, in.rest().size());
    copy_bytes(in.rest(), call.storage.bytes());
    admit(call, memory_needed(call), call.chunks.read_list.empty());
  }

  bool plan_reads(ServerCall& call, std::size_t inline_bytes) {
    if (call.chunks.read_list.empty()) return call.chunks.proc == RdmaProc::kMsg;
    return throttle_.depth() > 0 &&
           call.read_plan.build(call.chunks, inline_bytes, settings().max_message_bytes);
  }

  void warn_if_oversized(const ServerCall& call, std::uint64_t inline_bytes) {
    std::uint64_t bytes = inline_bytes;
    for (const proto::ReadSegment& segment : call.chunks.read_list) bytes += segment.target.length;
    if (bytes <= settings().max_message_bytes) return;
    events().on_warning(fmt::format("refused a call of {} bytes; the limit is {}", bytes,
                                    settings().max_message_bytes));
  }

  /// The chunks bound both the call and its reply.
  std::uint64_t memory_needed(const ServerCall& call) {
    const std::uint64_t offered = proto::total_length(call.chunks.write_segments) +
                                  proto::total_length(call.chunks.reply_chunk);
    return (call.chunks.read_list.empty() ? 0 : call.read_plan.message_bytes()) +
           std::min<std::uint64_t>(offered, settings().max_message_bytes);
  }

  void on_admitted(ServerCall& call) override {
    if (call.chunks.read_list.empty()) return on_whole(call);
    // The first bulk item starts on a page, as direct I/O and fast copies like it.
    constexpr std::size_t kPage = transport::BufferPool::kPageBytes;
    const std::size_t lead = (kPage - call.read_plan.first_position() % kPage) % kPage;
    transport::Buffer sink =
        queue_pair_->sink_pool().try_take(lead + call.read_plan.message_bytes());
    if (!sink) return close(transport::out_of_memory(call.read_plan.message_bytes()));
    call.rebuilt = sink.bytes().subspan(lead);
    call.read_plan.place_inline(call.message, call.rebuilt);
    call.storage = std::move(sink);
    call.message = call.rebuilt;
    if (call.read_plan.reads().empty()) return on_whole(call);
    ++chunk_counts().read;
    enter(call, WaitingFor::kReadDepth);
    throttle_.add(call);
    post_reads();
  }

  void post_reads() {
    while (const std::optional<ReadThrottle::Turn> turn = throttle_.next()) {
      if (turn->is_last) enter(*turn->call, WaitingFor::kPeerData);
      const proto::Segment& from = turn->read.from;
      const transport::WorkRequest read{
          .opcode = Opcode::kRead,
          .local = turn->call->rebuilt.subspan(turn->read.to, from.length),
          .remote = {from.handle, from.offset}};
      send_queue_.submit({&read, 1}, {.call = turn->call, .is_read = true});
    }
  }

  void on_whole(ServerCall& call) {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(call.message);
    if (!prefix || prefix->xid != call.chunks.xid) return send_error(call, RdmaErrcode::kChunk);
    call.chunks_agree = call.chunks.read_list.empty() || call.read_plan.lengths_agree(call.message);
    call.reply_room = reply_room(call.chunks, reply_threshold_);
    deliver(call);
  }

  void send_reply(ServerCall& call) override {
    const std::optional<std::uint32_t> handle =
        invalidates_ ? proto::sole_handle(call.chunks) : std::nullopt;
    chain_.clear();
    if (!plan_reply(call.reply, reply_threshold_, call.chunks, chain_)) {
      call.reply.set_reduced(false);
      events().on_warning(fmt::format(
          "a reply of {} bytes does not fit the chunks that its call offered", call.reply.size()));
      return send_error(call, RdmaErrcode::kChunk);
    }
    for (const OutboundMessage::Item& item : call.reply.items())
      chunk_counts().write += item.reduced ? 1 : 0;
    chunk_counts().reply += call.chunks.proc == RdmaProc::kNomsg ? 1 : 0;
    post_chain(call, handle);
  }

  void send_error(ServerCall& call, RdmaErrcode error) {
    ++chunk_counts().errors;
    call.message = {};
    call.chunks.proc = RdmaProc::kError;
    call.chunks.err = error;
    call.chunks.vers_low = call.chunks.vers_high = proto::kRdmaVersion;
    chain_.clear();
    post_chain(call, std::nullopt);
    withdraw(call);
  }

  void post_chain(ServerCall& call, std::optional<std::uint32_t> invalidate) {
    call.chunks.credit = grant();
    build_send(context(), call.chunks, call.reply, call.send);
    chain_.push_back({.opcode = invalidate ? Opcode::kSendInvalidate : Opcode::kSend,
                      .local = call.send.bytes(),
                      .remote = {.key = invalidate.value_or(0)}});
    queue_pair_->post_receives(1);  // Before the reply, which lets the client send again.
    send_queue_.submit(chain_, {.call = &call});
  }

  /// A reliable connection has no keep-alive. An empty Write needs no key and means nothing to the
  /// peer, but its adapter must acknowledge it.
  bool probe() override {
    const transport::WorkRequest empty{.opcode = Opcode::kWrite};
    if (needs_probes_) send_queue_.submit({&empty, 1}, {});
    return needs_probes_;
  }

  [[nodiscard]] transport::Traffic traffic() const override { return queue_pair_->traffic(); }

  void on_complete(transport::WorkId id) override {
    const std::optional<ResponderWork> work = send_queue_.complete(id);
    if (!work) return;
    if (work->call == nullptr) return note_probed();
    if (!work->is_read) return retire(*work->call);
    note_received();
    const bool whole = throttle_.complete(*work->call);
    post_reads();
    if (whole) on_whole(*work->call);
  }

  void on_closed(const Error& why) override { events().on_closed(why); }

  std::unique_ptr<transport::QueuePair> queue_pair_;  ///< Goes before the base class's calls.
  SendQueue<ResponderWork> send_queue_;
  ReadThrottle throttle_;
  std::vector<transport::WorkRequest> chain_;
  std::uint32_t reply_threshold_ = 0;
  std::uint32_t most_live_calls_ = 0;
  bool invalidates_ = false;
  bool needs_probes_ = false;
};

}  // namespace

std::unique_ptr<ServerChannel> accept_rdma(ServerResources& resources,
                                           std::unique_ptr<transport::QueuePair> queue_pair,
                                           const Settings& settings,
                                           ServerChannel::Events& events) {
  return std::make_unique<RdmaResponder>(resources, std::move(queue_pair), settings, events);
}

}  // namespace rdmarpc::channel
