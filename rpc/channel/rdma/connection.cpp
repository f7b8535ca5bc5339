#include "rpc/channel/rdma/connection.h"

namespace rdmarpc::channel {

proto::PrivateData local_private_data(Role role, const Settings& settings,
                                      const transport::Capabilities& capabilities) {
  const bool can_invalidate =
      role == Role::kRequester ? capabilities.accepts_invalidate : capabilities.sends_invalidate;
  return {.remote_invalidation = settings.remote_invalidation && can_invalidate,
          .send_bytes = settings.queue_pair.receive_bytes,
          .receive_bytes = settings.queue_pair.receive_bytes};
}

ConnectionInfo negotiate(Role role, const Settings& settings, const transport::Link& link,
                         const transport::SocketAddress& peer) {
  const proto::PrivateData agreed =
      proto::agree(local_private_data(role, settings, link.capabilities),
                   proto::decode_private_data(link.peer_private_data));
  const bool requester = role == Role::kRequester;
  return {.scheme = std::string(proto::scheme_name(settings.scheme)),
          .peer = peer.to_string(),
          .device = link.device,
          .mpa_revision = link.mpa_revision,
          .crc = link.crc,
          .inline_call_bytes = requester ? agreed.send_bytes : agreed.receive_bytes,
          .inline_reply_bytes = requester ? agreed.receive_bytes : agreed.send_bytes,
          .read_depth = requester ? link.ird : link.ord,
          .remote_invalidation = agreed.remote_invalidation};
}

void build_send(transport::Context& context, const proto::TransportHeader& header,
                const OutboundMessage& message, transport::Buffer& send) {
  const bool with_message = header.proc == proto::RdmaProc::kMsg;
  const std::size_t header_bytes = header.encoded_size();
  XdrWriter out(context.pool->fill(send, header_bytes + (with_message ? message.size() : 0)));
  proto::encode_header(out, header);
  if (with_message) {
    context.counters.copied_bytes += message.flatten(send.bytes().subspan(header_bytes));
  }
}

}  // namespace rdmarpc::channel
