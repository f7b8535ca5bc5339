#pragma once

#include <optional>
#include <vector>

#include "proto/iwarp/mpa.h"
#include "transport/provider.h"
#include "transport/stream/stream.h"

namespace rdmarpc::iwarp {

/// What the MPA exchange settled.
struct Agreement {
  transport::Link link{};
  bool send_markers = false;
  /// RFC 6581, 9.1: the responder means to have more Reads outstanding than we offered to take.
  bool ird_too_small = false;
  /// RFC 6581, 9.2: in peer-to-peer mode, the responder waits for this first message.
  bool sends_ready_to_receive = false;
};

/// Reads the peer's MPA frame, and not a byte beyond it.
class FrameReader {
 public:
  explicit FrameReader(proto::MpaFrameType type) : type_(type) {}
  /// Nothing until the frame is whole.
  Result<std::optional<proto::MpaFrame>> read(transport::Stream& stream);

 private:
  proto::MpaFrameType type_;
  std::vector<std::byte> bytes_;
};

proto::MpaFrame make_request(const transport::QueuePairOptions& options, bool peer_to_peer);
Result<Agreement> accept_reply(const transport::QueuePairOptions& options, proto::MpaFrame reply);
/// Fills in `reply`, but for its private data.
Agreement answer_request(const transport::QueuePairOptions& options, proto::MpaFrame request,
                         proto::MpaFrame& reply);

}  // namespace rdmarpc::iwarp
