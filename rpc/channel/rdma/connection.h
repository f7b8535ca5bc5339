// What the two roles of RPC-over-RDMA do alike.
#pragma once

#include <rdmarpc/connection_info.h>

#include "proto/rpcrdma/private_data.h"
#include "proto/rpcrdma/transport_header.h"
#include "rpc/channel/outbound_message.h"
#include "rpc/channel/settings.h"

namespace rdmarpc::channel {

enum class Role : std::uint8_t { kRequester, kResponder };

proto::PrivateData local_private_data(Role role, const Settings& settings,
                                      const transport::Capabilities& capabilities);
ConnectionInfo negotiate(Role role, const Settings& settings, const transport::Link& link,
                         const transport::SocketAddress& peer);

/// The bytes of a Send: the header, and behind an RDMA_MSG the message.
void build_send(transport::Context& context, const proto::TransportHeader& header,
                const OutboundMessage& message, transport::Buffer& send);

}  // namespace rdmarpc::channel
