#include "rpc/channel/rdma/connection.h"

#include "proto/rpc_message.h"

namespace rdmarpc::channel {

RdmaConnection::RdmaConnection(transport::Context& context,
                               std::unique_ptr<transport::QueuePair> queue_pair,
                               const Settings& settings, End end, Party& forward)
    : context_(context),
      settings_(settings),
      end_(end),
      forward_(forward),
      queue_pair_(std::move(queue_pair)),
      send_queue_(*queue_pair_) {}

void RdmaConnection::attach_reverse(Party& reverse, std::uint32_t receives) {
  reverse_ = &reverse;
  reverse_receives_ = receives;
}

proto::PrivateData RdmaConnection::offer(const transport::Capabilities& capabilities) const {
  // Only the client has keys.
  const bool can_invalidate =
      end_ == End::kClient ? capabilities.accepts_invalidate : capabilities.sends_invalidate;
  return {.remote_invalidation = settings_.remote_invalidation && can_invalidate,
          .send_bytes = settings_.queue_pair.receive_bytes,
          .receive_bytes = settings_.queue_pair.receive_bytes};
}

std::vector<std::byte> RdmaConnection::private_data(const transport::Capabilities& capabilities) {
  return proto::encode_private_data(offer(capabilities));
}

ConnectionInfo RdmaConnection::negotiate(const transport::Link& link) const {
  const proto::PrivateData agreed =
      proto::agree(offer(link.capabilities), proto::decode_private_data(link.peer_private_data));
  const bool is_client = end_ == End::kClient;
  return {.scheme = std::string(settings_.scheme->name),
          .peer = queue_pair_->peer().to_string(),
          .device = link.device,
          .mpa_revision = link.mpa_revision,
          .crc = link.crc,
          .inline_call_bytes = is_client ? agreed.send_bytes : agreed.receive_bytes,
          .inline_reply_bytes = is_client ? agreed.receive_bytes : agreed.send_bytes,
          .read_depth = is_client ? link.ird : link.ord,
          .remote_invalidation = agreed.remote_invalidation,
          .pinned_bytes = link.pinned_bytes};
}

void RdmaConnection::on_established(const transport::Link& link) {
  const ConnectionInfo info = negotiate(link);
  send_queue_.set_slots(link.capabilities.send_slots);
  const std::uint32_t receives = link.capabilities.receives;
  const bool is_short = receives < settings_.queue_pair.receives;
  const std::uint32_t for_reverse = std::min(
      {reverse_receives_, receives - 1, is_short ? std::max(receives / 16, 1U) : receives});
  if (reverse_ != nullptr) reverse_->on_established(info, link, for_reverse);
  forward_.on_established(info, link, receives - for_reverse);
}

void RdmaConnection::on_receive(Bytes send, std::optional<std::uint32_t> invalidated) {
  XdrReader in(send);
  const proto::HeaderCheck check = proto::decode_header(in, *header_);
  const Message message{header_, check, send, in.rest(), invalidated};
  if (!is_reverse(message)) return forward_.on_message(message);
  if (has_reverse()) return reverse_->on_message(message);
  drop(message);
}

/// Each direction has XIDs of its own, so only the RPC message's type tells them apart (RFC 8167).
/// What is too broken to tell is the forward party's to refuse.
bool RdmaConnection::is_reverse(const Message& message) const {
  // A server that makes no calls expects no replies, and its responder refuses them.
  if (end_ == End::kServer && !has_reverse()) return false;
  if (message.check != proto::HeaderCheck::kOk) return false;
  // Only a responder sends RDMA_ERROR.
  if (header_->proc == proto::RdmaProc::kError) return end_ == End::kServer;
  if (header_->proc != proto::RdmaProc::kMsg) return false;
  const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(message.after_header);
  return prefix && prefix->type == (end_ == End::kClient ? proto::MessageType::kCall
                                                         : proto::MessageType::kReply);
}

void RdmaConnection::drop(const Message& message) {
  replace_receive();
  if (message.invalidated) {
    close({ErrorKind::kProtocol, "the server invalidated another call's key"});
  }
}

void RdmaConnection::on_complete(transport::WorkId id) {
  const std::optional<ChainTag> tag = send_queue_.complete(id);
  if (!tag) return;
  const bool is_forward = tag->is_requesters() == (end_ == End::kClient);
  (is_forward ? forward_ : *reverse_).on_complete(*tag);
}

void RdmaConnection::on_closed(const Error& why) {
  if (reverse_ != nullptr) reverse_->on_closed(why);
  forward_.on_closed(why);
}

void RdmaConnection::build_send(const proto::TransportHeader& header,
                                const OutboundMessage& message, transport::Buffer& send) {
  const bool with_message = header.proc == proto::RdmaProc::kMsg;
  const std::size_t header_bytes = header.encoded_size();
  XdrWriter out(context_.pool->fill(send, header_bytes + (with_message ? message.size() : 0)));
  proto::encode_header(out, header);
  if (with_message) {
    context_.counters.copied_bytes += message.flatten(send.bytes().subspan(header_bytes));
  }
}

}  // namespace rdmarpc::channel
