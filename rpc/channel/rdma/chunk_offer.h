#pragma once

#include <vector>

#include "proto/rpcrdma/call_plan.h"
#include "proto/rpcrdma/transport_header.h"
#include "rpc/channel/client_channel.h"

namespace rdmarpc::channel {

/// The memory that one call exposes, and the chunk lists that describe it.
class ChunkOffer {
 public:
  /// Chooses the chunks and reserves their keys. After a failure, release() is still due.
  Result<> build(transport::Context& context, transport::QueuePair& queue_pair, ClientCall& call,
                 const proto::CallLimits& limits);
  /// Checks the reply's lists against the offer, and tells the call where its results are.
  [[nodiscard]] bool accept(transport::Context& context, proto::TransportHeader& reply,
                            Bytes inline_bytes, ClientCall& call);
  void release(transport::QueuePair& queue_pair);

  proto::TransportHeader& header() { return header_; }
  [[nodiscard]] std::span<const std::uint32_t> keys() const { return keys_; }

 private:
  class Builder;

  proto::TransportHeader header_;
  std::vector<std::uint32_t> keys_;
  transport::Buffer long_call_;
  transport::Buffer reply_chunk_;
};

}  // namespace rdmarpc::channel
