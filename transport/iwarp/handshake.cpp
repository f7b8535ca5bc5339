#include "transport/iwarp/handshake.h"

namespace rdmarpc::iwarp {
namespace {

using proto::kMpaNoDepth;
using proto::MpaEnhanced;
using proto::MpaFrame;
using transport::QueuePairOptions;

/// Each direction's depth is the smaller of one end's ORD and the other's IRD.
Agreement agree(const QueuePairOptions& options, MpaFrame peer) {
  const MpaEnhanced depths = peer.enhanced.value_or(MpaEnhanced{kMpaNoDepth, kMpaNoDepth});
  const std::uint32_t peer_ird = depths.ird == kMpaNoDepth ? options.blind_ord : depths.ird;
  return {.link = {.ird = std::min<std::uint32_t>(options.ird, depths.ord),
                   .ord = std::min(options.ord, peer_ird),
                   .peer_private_data = std::move(peer.private_data),
                   .mpa_revision = peer.revision,
                   .crc = options.crc || peer.crc},
          .send_markers = peer.markers};
}

}  // namespace

Result<std::optional<MpaFrame>> FrameReader::read(transport::Stream& stream) {
  while (true) {
    const Result<std::size_t> size = proto::mpa_frame_size(type_, bytes_);
    if (!size) return size.error();
    const std::size_t have = bytes_.size();
    if (have == *size) return std::optional(proto::decode_mpa_frame(bytes_));
    bytes_.resize(*size);
    iovec rest = transport::to_iovec(Bytes(bytes_).subspan(have));
    bytes_.resize(have + stream.receive({&rest, 1}));
    if (bytes_.size() == have) return std::optional<MpaFrame>();
  }
}

MpaFrame make_request(const QueuePairOptions& options, bool peer_to_peer) {
  MpaFrame request{.crc = options.crc, .revision = static_cast<std::uint8_t>(options.mpa_revision)};
  if (options.mpa_revision == 2) {
    request.enhanced = {.ird = static_cast<std::uint16_t>(options.ird),
                        .ord = static_cast<std::uint16_t>(options.ord),
                        .peer_to_peer = peer_to_peer,
                        .rtr_write = peer_to_peer};
  }
  return request;
}

Result<Agreement> accept_reply(const QueuePairOptions& options, MpaFrame reply) {
  if (reply.rejected) {
    const bool no_depth = options.mpa_revision == 1 || options.ird == 0;
    return Error{ErrorKind::kUnreachable,
                 no_depth ? "the peer rejected the connection (Linux needs mpa=2 and ird above 0)"
                          : "the peer rejected the connection"};
  }
  const bool ird_too_small =
      reply.enhanced && reply.enhanced->ord != kMpaNoDepth && reply.enhanced->ord > options.ird;
  // Whichever kind of first message the Reply names: cxgb4 names a Read, and expects our Write.
  const bool is_peer_to_peer = reply.enhanced && reply.enhanced->peer_to_peer;
  Agreement agreement = agree(options, std::move(reply));
  agreement.sends_ready_to_receive = is_peer_to_peer;
  agreement.ird_too_small = ird_too_small;
  return agreement;
}

Agreement answer_request(const QueuePairOptions& options, MpaFrame request, MpaFrame& reply) {
  const std::optional<MpaEnhanced> asked = request.enhanced;
  reply.revision = request.revision;
  Agreement agreement = agree(options, std::move(request));
  transport::Link& link = agreement.link;
  reply.crc = link.crc;
  if (!asked) return agreement;

  MpaEnhanced& answer = reply.enhanced.emplace();
  if (asked->peer_to_peer) {
    // Every kind of "ready to receive" message works; the empty Write costs least.
    answer.peer_to_peer = true;
    answer.rtr_read = !asked->rtr_write && asked->rtr_read;
    answer.rtr_send = !asked->rtr_write && !asked->rtr_read && asked->rtr_send;
    answer.rtr_write = !answer.rtr_read && !answer.rtr_send;
    if (answer.rtr_read) link.ird = std::max(link.ird, 1U);
  }
  answer.ird = asked->ord == kMpaNoDepth ? kMpaNoDepth : static_cast<std::uint16_t>(link.ird);
  answer.ord = asked->ird == kMpaNoDepth ? kMpaNoDepth : static_cast<std::uint16_t>(link.ord);
  return agreement;
}

}  // namespace rdmarpc::iwarp
