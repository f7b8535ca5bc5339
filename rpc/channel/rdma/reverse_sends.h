#pragma once

#include "rpc/channel/rdma/connection.h"
#include "rpc/channel/reverse/wire.h"

namespace rdmarpc::channel {

/// The reverse direction on RDMA. It has Receives of its own, one for each of its credits.
class ReverseSends final : public ReverseWire, public RdmaConnection::Party {
 public:
  /// It must outlive `connection`, which may be made after it.
  ReverseSends(RdmaConnection& connection, RdmaConnection::End end)
      : connection_(connection), end_(end) {}

  [[nodiscard]] bool is_open() const override { return !connection_.closed(); }
  void close(Error why) override { connection_.close(std::move(why)); }
  void send(std::uint32_t xid, const OutboundMessage& message) override;
  void refuse(std::uint32_t xid) override;

 private:
  void on_established(const ConnectionInfo& info, const transport::Link& link,
                      std::uint32_t receives) override;
  [[nodiscard]] bool takes_messages() const override { return is_attached(); }
  void on_message(const RdmaConnection::Message& message) override;
  void on_complete(ChainTag tag) override;
  void on_closed(const Error& /*why*/) override {}
  void post(const proto::TransportHeader& header, const OutboundMessage& message);

  RdmaConnection& connection_;
  RdmaConnection::End end_;
  transport::Fifo<transport::Buffer> sending_;  ///< Sends complete in order.
};

}  // namespace rdmarpc::channel
