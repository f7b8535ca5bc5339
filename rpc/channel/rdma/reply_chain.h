#pragma once

#include <vector>

#include "proto/rpcrdma/transport_header.h"
#include "rpc/channel/outbound_message.h"
#include "transport/provider.h"

namespace rdmarpc::channel {

/// The largest stream that plan_reply() can carry for a call with this header.
std::size_t reply_room(const proto::TransportHeader& call, std::uint32_t threshold);

/// Fits a reply to the chunks that its call offered (RFC 8166, 3.4.6 and 3.5.3). It turns `header`
/// from the call's into the reply's, and adds the RDMA Writes to `chain`. If the reply does not
/// fit, it adds nothing and returns false (ERR_CHUNK).
[[nodiscard]] bool plan_reply(OutboundMessage& reply, std::uint32_t threshold,
                              proto::TransportHeader& header,
                              std::vector<transport::WorkRequest>& chain);

}  // namespace rdmarpc::channel
