#include "rpc/channel/rdma/reverse_sends.h"

namespace rdmarpc::channel {

void ReverseSends::on_established(const ConnectionInfo& info, const transport::Link& /*link*/,
                                  std::uint32_t receives) {
  // A threshold belongs to the end that sends, whichever way the call goes (RFC 8167, 4.2).
  const std::uint32_t threshold =
      end_ == RdmaConnection::End::kServer ? info.inline_reply_bytes : info.inline_call_bytes;
  set_limits({receives, threshold - proto::kMinHeaderBytes, true});
}

void ReverseSends::send(std::uint32_t xid, const OutboundMessage& message) {
  post({.xid = xid, .credit = limits().credits}, message);
}

void ReverseSends::refuse(std::uint32_t xid) {
  post({.xid = xid, .credit = limits().credits, .proc = proto::RdmaProc::kError},
       OutboundMessage(connection_.queue_pair().sink_pool()));
}

void ReverseSends::post(const proto::TransportHeader& header, const OutboundMessage& message) {
  transport::Buffer send;
  connection_.build_send(header, message, send);
  const transport::WorkRequest request{.opcode = transport::Opcode::kSend, .local = send.bytes()};
  sending_.push(std::move(send));
  const bool is_call = end_ == RdmaConnection::End::kServer;
  connection_.submit({&request, 1}, {is_call ? ChainTag::Kind::kCall : ChainTag::Kind::kReply});
}

void ReverseSends::on_message(const RdmaConnection::Message& message) {
  connection_.replace_receive();
  if (message.invalidated) {
    return close({ErrorKind::kProtocol, "the server invalidated a key with a call of its own"});
  }
  const proto::TransportHeader& header = *message.header;
  if (header.proc != proto::RdmaProc::kError) {
    return deliver({header.xid, header.credit, message.after_header, header.has_chunks()});
  }
  const bool is_chunk = header.err == proto::RdmaErrcode::kChunk;
  deliver({header.xid, header.credit, {}, false, is_chunk ? Status::kErrChunk : Status::kErrVers});
}

void ReverseSends::on_complete(ChainTag /*tag*/) {
  sending_.pop();
  report_sent();
}

}  // namespace rdmarpc::channel
