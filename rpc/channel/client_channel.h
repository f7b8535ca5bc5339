// The client's side of a connection, on either channel. For the loop's thread.
#pragma once

#include <optional>
#include <vector>

#include <rdmarpc/connection_info.h>

#include "rpc/channel/outbound_message.h"
#include "rpc/channel/reverse/wire.h"
#include "rpc/channel/settings.h"
#include "rpc/channel/xid_table.h"

namespace rdmarpc::channel {

/// The caller's memory for one bulk result.
struct ResultSink {
  std::size_t capacity = 0;
  std::size_t first_piece = 0;
  std::size_t piece_count = 0;
  /// The bytes that RDMA Writes, or a socket, put there. Nothing if the item is in the reply's
  /// stream.
  std::optional<std::uint64_t> placed{};
  /// On TCP, for an item that was placed: how much of the stream must follow its length word. With
  /// any other amount, the item was not where it was taken to be.
  std::optional<std::size_t> followed_by{};
  /// The caller gave no memory. If the result needs a chunk, its one piece is then in `storage`.
  bool is_ours = false;
  transport::Buffer storage{};
};

struct UnsentTag;

struct ClientCall : XidEntry, transport::ListHook<UnsentTag> {
  explicit ClientCall(transport::BufferPool& pool) : message(pool) {}

  [[nodiscard]] std::span<const MutableBytes> pieces(const ResultSink& sink) const {
    return std::span(sink_pieces).subspan(sink.first_piece, sink.piece_count);
  }
  /// If so, a part of a result can spoil the arguments for a second try.
  [[nodiscard]] bool results_overlap_arguments() const {
    return std::ranges::any_of(message.pieces(), [&](Bytes argument) {
      return std::ranges::any_of(
          sink_pieces, [&](Bytes result) { return transport::overlap(argument, result); });
    });
  }

  OutboundMessage message;
  std::vector<ResultSink> sinks;
  std::vector<MutableBytes> sink_pieces;
  /// The largest results, without the bytes that have a sink.
  std::uint64_t max_result_bytes = 0;
  std::optional<std::size_t> bytes_after_bulk;
  bool one_way = false;
  bool offered_write_chunks = false;  ///< The server can have written to its sinks.

  /// The outcome is known once one of these is set, though the memory may not be revoked yet.
  transport::Buffer reply_storage;
  Bytes reply;
  std::optional<Error> failure;
  [[nodiscard]] bool settled() const { return reply_storage || failure; }

  /// The channel's own note about this call.
  std::uint64_t ticket = 0;
};

class ClientChannel {
 public:
  class Events {
   public:
    virtual void on_connected(ConnectionInfo info) = 0;
    /// A reply came, so there may be a credit.
    virtual void on_reply() = 0;
    /// The answer to ask_for_grant() came.
    virtual void on_grant() = 0;
    /// The call is settled, and the peer can no longer touch its memory.
    virtual void on_released(ClientCall& call) = 0;
    /// The last event, which releases all calls. The channel may be destroyed inside it.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Events() = default;
  };

  virtual ~ClientChannel() = default;

  virtual void close(Error why) = 0;
  /// Null for a channel that is itself the reverse direction.
  virtual ReverseWire* reverse_wire() { return nullptr; }
  /// Whether there is a credit. On RDMA, where a reply must match its call's chunks, no other call
  /// may be waiting for a reply with this XID.
  [[nodiscard]] virtual bool can_send(std::uint32_t xid) const = 0;
  /// How many calls may be in flight.
  [[nodiscard]] virtual std::uint32_t window() const = 0;
  /// Whether the server says how many calls it takes. If not, window() is only this end's limit.
  [[nodiscard]] virtual bool has_grants() const = 0;
  /// Spends the first credit on an empty call with this XID, if it has not been spent.
  virtual void ask_for_grant(std::uint32_t /*xid*/) {}
  /// The abandoned calls that the server has not answered.
  [[nodiscard]] virtual std::uint32_t abandoned() const = 0;
  /// Needs can_send(). After a failure, nothing was sent.
  virtual Result<> send(ClientCall& call) = 0;
  /// Releases a settled call soon, whatever the peer does. This may cost the connection.
  virtual void abandon(ClientCall& call) = 0;
};

std::unique_ptr<ClientChannel> connect_rdma(transport::Context& context,
                                            transport::Provider& provider,
                                            const transport::SocketAddress& address,
                                            const Settings& settings,
                                            ClientChannel::Events& events);
std::unique_ptr<ClientChannel> connect_tcp(transport::Context& context,
                                           const transport::SocketAddress& address,
                                           const Settings& settings, ClientChannel::Events& events);
/// For a server's calls to a client. It never reports on_closed(): its owner sees the forward
/// channel close.
std::unique_ptr<ClientChannel> connect_reverse(transport::Context& context, ReverseWire& wire,
                                               ConnectionInfo info, ClientChannel::Events& events);

}  // namespace rdmarpc::channel
