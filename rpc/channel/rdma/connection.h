#pragma once

#include <rdmarpc/connection_info.h>

#include "proto/rpcrdma/transport_header.h"
#include "rpc/channel/outbound_message.h"
#include "rpc/channel/rdma/send_queue.h"
#include "rpc/channel/settings.h"

namespace rdmarpc::channel {

/// One end of an RPC-over-RDMA connection. It owns the queue pair, its Receives and its send queue,
/// and tells calls from replies. For the loop's thread.
///
/// A requester and a responder attach to it. In the forward direction, the client has the requester
/// and the server the responder. The reverse direction (RFC 8167) is optional.
class RdmaConnection final : transport::QueuePair::Events {
 public:
  enum class End : std::uint8_t { kClient, kServer };

  /// A Send from the peer. Its bytes are lent until on_message() returns.
  struct Message {
    /// The party may keep it, by swapping it for one of its own.
    std::unique_ptr<proto::TransportHeader>& header;
    proto::HeaderCheck check;
    Bytes whole;
    Bytes after_header;
    std::optional<std::uint32_t> invalidated;  ///< A key of ours that it revoked.
  };

  /// A requester, which gets the replies, or a responder, which gets the calls.
  class Party {
   public:
    /// `receives` is this party's part of the Receives.
    virtual void on_established(const ConnectionInfo& info, const transport::Link& link,
                                std::uint32_t receives) = 0;
    /// For the reverse party. If not, its messages are treated as if it were not there.
    [[nodiscard]] virtual bool takes_messages() const { return true; }
    /// The party must replace_receive() before it lets the peer send again.
    virtual void on_message(const Message& message) = 0;
    virtual void on_complete(ChainTag tag) = 0;
    /// The last event. The forward party hears last, and may then destroy the connection.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Party() = default;
  };

  RdmaConnection(transport::Context& context, std::unique_ptr<transport::QueuePair> queue_pair,
                 const Settings& settings, End end, Party& forward);

  /// Before start(). The party gets `receives` of the Receives; fewer if the device is short of
  /// them.
  void attach_reverse(Party& reverse, std::uint32_t receives);
  void start() { queue_pair_->start(*this); }
  void close(Error why) { queue_pair_->close(std::move(why)); }
  [[nodiscard]] bool closed() const { return queue_pair_->closed(); }

  /// Fills `send` with the header, and behind an RDMA_MSG with the message.
  void build_send(const proto::TransportHeader& header, const OutboundMessage& message,
                  transport::Buffer& send);
  /// The chain waits here if the send queue is full. Its memory is lent until on_complete().
  void submit(std::span<const transport::WorkRequest> chain, ChainTag tag) {
    send_queue_.submit(chain, tag);
  }
  void replace_receive() { queue_pair_->post_receives(1); }

  [[nodiscard]] std::uint32_t free_send_slots() const { return send_queue_.free_slots(); }
  /// For keys, sinks and counts. Work requests go through submit().
  [[nodiscard]] transport::QueuePair& queue_pair() const { return *queue_pair_; }

 private:
  std::vector<std::byte> private_data(const transport::Capabilities& capabilities) override;
  void on_established(const transport::Link& link) override;
  void on_receive(Bytes send, std::optional<std::uint32_t> invalidated) override;
  void on_complete(transport::WorkId id) override;
  void on_closed(const Error& why) override;

  [[nodiscard]] proto::PrivateData offer(const transport::Capabilities& capabilities) const;
  [[nodiscard]] ConnectionInfo negotiate(const transport::Link& link) const;
  [[nodiscard]] bool has_reverse() const {
    return reverse_ != nullptr && reverse_->takes_messages();
  }
  [[nodiscard]] bool is_reverse(const Message& message) const;
  void drop(const Message& message);

  transport::Context& context_;
  const Settings& settings_;
  End end_;
  Party& forward_;
  Party* reverse_ = nullptr;
  std::uint32_t reverse_receives_ = 0;
  std::unique_ptr<proto::TransportHeader> header_ = std::make_unique<proto::TransportHeader>();
  std::unique_ptr<transport::QueuePair> queue_pair_;
  SendQueue send_queue_;
};

}  // namespace rdmarpc::channel
