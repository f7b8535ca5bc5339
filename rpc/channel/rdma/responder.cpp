// The server's side of RPC-over-RDMA: a Send arrives, Reads complete the call, and one chain of
// Writes and a Send answers it.
#include <fmt/core.h>

#include "proto/rpcrdma/write_back.h"
#include "rpc/channel/rdma/connection.h"
#include "rpc/channel/rdma/read_throttle.h"
#include "rpc/channel/rdma/reply_chain.h"
#include "rpc/channel/rdma/reverse_sends.h"
#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

using proto::HeaderCheck;
using proto::RdmaErrcode;
using proto::RdmaProc;
using transport::Opcode;

/// These get no answer (RFC 8166, 4.5 and 4.6.2).
bool is_ignored(const RdmaConnection::Message& message) {
  if (message.whole.size() < proto::kMinHeaderBytes) return true;
  const proto::TransportHeader& header = *message.header;
  return header.vers == proto::kRdmaVersion &&
         (header.proc == RdmaProc::kDone || header.proc == RdmaProc::kError);
}

class RdmaResponder final : public ServerChannel, RdmaConnection::Party {
 public:
  RdmaResponder(ServerResources& resources, std::unique_ptr<transport::QueuePair> queue_pair,
                const Settings& wishes, Events& events)
      : ServerChannel(resources, queue_pair->peer(), wishes, events),
        connection_(resources.context, std::move(queue_pair), settings(),
                    RdmaConnection::End::kServer, *this) {
    connection_.attach_reverse(reverse_, wishes.reverse_credits);
  }
  ~RdmaResponder() override { disown_calls(); }

  void start() override { connection_.start(); }
  void close(Error why) override { connection_.close(std::move(why)); }
  ReverseWire* reverse_wire() override { return &reverse_; }
  void describe(ConnectionStatus& status) const override {
    ServerChannel::describe(status);
    status.reads_outstanding = throttle_.outstanding();
    status.reads_queued = throttle_.queued();
    status.free_send_slots = connection_.free_send_slots();
  }

 private:
  void on_established(const ConnectionInfo& info, const transport::Link& link,
                      std::uint32_t receives) override {
    reply_threshold_ = info.inline_reply_bytes;
    invalidates_ = info.remote_invalidation;
    needs_probes_ = !link.capabilities.notices_lost_peer;
    grant().set_receives(receives);
    // Beyond its credits, a client's calls can only be replies that hold a slot each.
    const std::uint32_t slots = link.capabilities.send_slots;
    most_live_calls_ = receives + slots;
    // Reads never take all the slots.
    const std::uint32_t depth = std::min(link.ord, std::max(slots / 2, 1U));
    throttle_.set_depth(settings().throttle || depth == 0 ? depth : UINT32_MAX);
    events().on_connected(info);
  }

  void on_message(const RdmaConnection::Message& message) override {
    if (live_calls() >= most_live_calls_) {
      return close({ErrorKind::kProtocol, "the client sent more calls than it had credits"});
    }
    if (is_ignored(message)) return connection_.replace_receive();

    ServerCallHandle call = open_call(message.whole.size());
    ChunkTransfers& chunks = call->chunks;
    chunks.header.swap(message.header);
    const Bytes inline_part = message.after_header;
    if (message.check == HeaderCheck::kBadVersion) {
      return refuse(std::move(call), RdmaErrcode::kVers);
    }
    if (message.check != HeaderCheck::kOk || !plan_reads(chunks, inline_part.size())) {
      return refuse(std::move(call), RdmaErrcode::kChunk);
    }
    call->inbound.message = context().pool->fill(call->inbound.storage, inline_part.size());
    copy_bytes(inline_part, call->inbound.storage.bytes());

    // The chunks bound both the call and its reply, so the memory for both is taken at once.
    chunks.reply_bytes = offered_for_reply(*chunks.header);
    if (chunks.header->read_list.empty()) return on_whole(std::move(call));
    const std::uint64_t reply_bytes = std::exchange(chunks.reply_bytes, 0);
    if (is_answered_early(*call)) return finish(std::move(call));
    admit(std::move(call), chunks.read_plan.message_bytes() + reply_bytes);
  }

  bool is_answered_early(ServerCall& call) {
    const proto::TransportHeader& header = *call.chunks.header;
    if (header.proc != RdmaProc::kMsg || call.inbound.too_late) return false;
    const Bytes head = call.inbound.message.first(
        std::min<std::size_t>(call.chunks.read_plan.first_position(), call.inbound.message.size()));
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(head);
    return prefix && prefix->xid == header.xid && events().answers_early(call, head);
  }

  bool plan_reads(ChunkTransfers& chunks, std::size_t inline_bytes) {
    proto::TransportHeader& header = *chunks.header;
    if (header.read_list.empty()) return header.proc == RdmaProc::kMsg;
    const std::uint32_t limit = settings().max_message_bytes;
    if (throttle_.depth() > 0 && chunks.read_plan.build(header, inline_bytes, limit)) return true;

    std::uint64_t bytes = inline_bytes;
    for (const proto::ReadSegment& segment : header.read_list) bytes += segment.target.length;
    if (bytes > limit) warn_of_oversized_call(bytes);
    return false;
  }

  [[nodiscard]] std::uint64_t offered_for_reply(const proto::TransportHeader& header) const {
    const std::uint64_t offered =
        proto::total_length(header.write_segments) + proto::total_length(header.reply_chunk);
    return std::min<std::uint64_t>(offered, settings().max_message_bytes);
  }

  void receive_rest(ServerCallHandle call) override {
    const proto::ReadPlan& plan = call->chunks.read_plan;
    // The first bulk item starts on a page, as direct I/O and fast copies like it.
    constexpr std::size_t kPage = transport::BufferPool::kPageBytes;
    const std::size_t lead = (kPage - plan.first_position() % kPage) % kPage;
    transport::Buffer storage =
        connection_.queue_pair().sink_pool().try_take(lead + plan.message_bytes());
    if (!storage) return close(transport::out_of_memory(plan.message_bytes()));
    call->chunks.sink = storage.bytes().subspan(lead);
    plan.place_inline(call->inbound.message, call->chunks.sink);
    call->inbound.storage = std::move(storage);
    call->inbound.message = call->chunks.sink;
    if (plan.reads().empty()) return on_whole(std::move(call));

    ++chunk_counts().read;
    step(*call, WaitingFor::kReadDepth);
    throttle_.add(std::move(call));
    post_reads();
  }

  void post_reads() {
    while (const std::optional<ReadThrottle::NextRead> next = throttle_.next()) {
      if (next->is_last) step(*next->call, WaitingFor::kPeerData);
      const proto::Segment& from = next->read.from;
      const transport::WorkRequest read{
          .opcode = Opcode::kRead,
          .local = next->call->chunks.sink.subspan(next->read.to, from.length),
          .remote = {from.handle, from.offset}};
      connection_.submit({&read, 1}, {ChainTag::Kind::kRead, next->call});
    }
  }

  void on_read_complete(ServerCall& call) {
    peer_watch().note_data_received();
    ServerCallHandle whole = throttle_.complete(call);
    post_reads();
    if (whole) on_whole(std::move(whole));
  }

  void on_whole(ServerCallHandle call) {
    Inbound& inbound = call->inbound;
    const proto::TransportHeader& header = *call->chunks.header;
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(inbound.message);
    if (!prefix || prefix->xid != header.xid) return refuse(std::move(call), RdmaErrcode::kChunk);
    if (!header.read_list.empty()) {
      inbound.chunks_agree = call->chunks.read_plan.lengths_agree(inbound.message);
    }
    inbound.reply_room = reply_room(header, reply_threshold_);
    deliver(std::move(call));
  }

  /// For a call that no handler will see.
  void refuse(ServerCallHandle call, RdmaErrcode error) {
    step(*call, WaitingFor::kSendQueue);
    ServerCall& refused = sending_.push(std::move(call));
    post_error(refused, error);
    leave_order(refused);
  }

  void send_reply(ServerCallHandle answered) override {
    // First, so that the call outlives whatever is posted for it, even if this throws.
    ServerCall& call = sending_.push(std::move(answered));
    proto::TransportHeader& header = *call.chunks.header;
    OutboundMessage& reply = call.handling.reply;
    chain_.clear();
    if (!header.has_chunks() && proto::kMinHeaderBytes + reply.size() <= reply_threshold_) {
      return post_chain(call, std::nullopt);
    }
    const std::optional<std::uint32_t> handle =
        invalidates_ ? proto::sole_handle(header) : std::nullopt;
    if (!plan_reply(reply, reply_threshold_, header, chain_)) {
      reply.set_reduced(false);
      events().on_warning(fmt::format(
          "a reply of {} bytes does not fit the chunks that its call offered", reply.size()));
      return post_error(call, RdmaErrcode::kChunk);
    }
    for (const OutboundMessage::Item& item : reply.items()) {
      if (item.reduced) ++chunk_counts().write;
    }
    if (header.proc == RdmaProc::kNomsg) ++chunk_counts().reply;
    post_chain(call, handle);
  }

  void post_error(ServerCall& call, RdmaErrcode error) {
    ++chunk_counts().errors;
    call.inbound.message = {};
    proto::TransportHeader& header = *call.chunks.header;
    header.proc = RdmaProc::kError;
    header.err = error;
    header.vers_low = header.vers_high = proto::kRdmaVersion;
    chain_.clear();
    post_chain(call, std::nullopt);
  }

  void post_chain(ServerCall& call, std::optional<std::uint32_t> invalidate) {
    ChunkTransfers& chunks = call.chunks;
    chunks.header->credit = grant().now();
    connection_.build_send(*chunks.header, call.handling.reply, chunks.send);
    chain_.push_back({.opcode = invalidate ? Opcode::kSendInvalidate : Opcode::kSend,
                      .local = chunks.send.bytes(),
                      .remote = {.key = invalidate.value_or(0)}});
    connection_.replace_receive();  // Before the reply, which lets the client send again.
    connection_.submit(chain_, {ChainTag::Kind::kReply, &call});
  }

  /// A reliable connection has no keep-alive. An empty Write needs no key and means nothing to the
  /// peer, but its adapter must acknowledge it.
  bool probe() override {
    const transport::WorkRequest empty{.opcode = Opcode::kWrite};
    if (needs_probes_) connection_.submit({&empty, 1}, {ChainTag::Kind::kProbe});
    return needs_probes_;
  }

  [[nodiscard]] transport::Traffic traffic() const override {
    return connection_.queue_pair().traffic();
  }

  void on_complete(ChainTag tag) override {
    if (tag.kind == ChainTag::Kind::kProbe) return peer_watch().note_probed();
    auto& call = static_cast<ServerCall&>(*tag.subject);
    if (tag.kind == ChainTag::Kind::kRead) return on_read_complete(call);
    sending_.take(call).reset();  // The call ends here.
  }

  void on_closed(const Error& why) override { events().on_closed(why); }

  ReadThrottle throttle_;
  CallQueue sending_;
  std::vector<transport::WorkRequest> chain_;
  std::uint32_t reply_threshold_ = 0;
  std::uint32_t most_live_calls_ = 0;
  bool invalidates_ = false;
  bool needs_probes_ = false;
  ReverseSends reverse_{connection_, RdmaConnection::End::kServer};
  RdmaConnection connection_;  ///< Last, so that it goes before the memory that it was lent.
};

}  // namespace

std::unique_ptr<ServerChannel> accept_rdma(ServerResources& resources,
                                           std::unique_ptr<transport::QueuePair> queue_pair,
                                           const Settings& settings,
                                           ServerChannel::Events& events) {
  return std::make_unique<RdmaResponder>(resources, std::move(queue_pair), settings, events);
}

}  // namespace rdmarpc::channel
