// The server's side of RPC on TCP. It holds a client back by not reading.
#include "rpc/channel/tcp/record_stream.h"

#include <fmt/core.h>
#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

/// Smaller calls and replies count as inline ones do on RDMA.
constexpr std::size_t kUnbudgetedBytes = 4 * kKiB;
constexpr std::size_t kMaxUnsentBytes = 4 * kMiB;
constexpr transport::Duration kLinger = std::chrono::seconds(2);

using transport::peer_closed;

class TcpResponder final : public ServerChannel, RecordStream::Owner {
 public:
  TcpResponder(ServerResources& resources, transport::Socket socket, const Settings& settings,
               Events& events)
      : ServerChannel(resources, socket.peer, settings, events),
        stream_(resources.context, std::move(socket), settings.max_message_bytes, *this),
        linger_(*resources.context.loop, [this] { close(peer_closed()); }) {}

  void start() override { stream_.start(); }
  void close(Error why) override { stream_.close(std::move(why)); }

 private:
  void on_connected() override {
    events().on_connected({.scheme = "tcp", .peer = peer().to_string()});
  }

  [[nodiscard]] transport::Traffic traffic() const override { return stream_.traffic(); }

  [[nodiscard]] bool has_room() const override {
    if (incoming_ != nullptr) return incoming_->stage == WaitingFor::kPeerData;
    return live_calls() < grant() && unsent_bytes_ < kMaxUnsentBytes;
  }

  void on_announced(std::size_t bytes, bool final) override {
    if (incoming_ != nullptr || bytes <= kUnbudgetedBytes) return;
    incoming_ = &open_call(0);
    admit(*incoming_, final ? bytes : settings().max_message_bytes, false);
  }

  void on_admitted(ServerCall& call) override {
    &call == incoming_ ? stream_.resume() : deliver(call);
  }

  void on_record(transport::Buffer storage, Bytes record) override {
    // It has waited in the socket, and the client may since have made newer changes elsewhere.
    if (hung_up_ && events().makes_changes(record)) return close(peer_closed());
    ServerCall& call =
        incoming_ != nullptr ? *std::exchange(incoming_, nullptr) : open_call(record.size());
    call.storage = std::move(storage);
    call.message = record;
    note_received();
    const std::uint64_t reply_bytes = events().reply_bytes(record);
    if (reply_bytes <= kUnbudgetedBytes) {
      shrink(call, record.size());
      return deliver(call);
    }
    // It may not hold a part of the budget while it waits for more.
    if (call.admitted_by != nullptr) charge_inline(call, record.size());
    shrink(call, 0);
    admit(call, reply_bytes, true);
  }

  /// The head alone goes on, as a call that is cut short, and so gets GARBAGE_ARGS.
  bool on_oversized(Bytes head, std::uint64_t bytes) override {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(head);
    if (!prefix || prefix->type != proto::MessageType::kCall) return false;
    events().on_warning(fmt::format("refused a call of {} bytes; the limit is {}", bytes,
                                    settings().max_message_bytes));
    transport::Buffer storage = context().pool->take(head.size());
    const Bytes record = storage.bytes();
    copy_bytes(head, storage.bytes());
    on_record(std::move(storage), record);
    return true;
  }

  void send_reply(ServerCall& call) override {
    unsent_bytes_ += call.reply.size();
    unsent_.push_back(call);
    stream_.want_to_send();
  }

  void on_drained() override {
    retire_sent();
    while (!unsent_.empty() && !stream_.batch().full()) {
      ServerCall& call = transport::pop_front(unsent_);
      if (!call.silent) stream_.append(call.reply);
      sending_.push_back(call);
    }
    if (stream_.batch().empty()) retire_sent();  // They were all silent.
    stream_.resume();
    close_if_done();
  }

  void retire_sent() {
    while (!sending_.empty()) {
      ServerCall& call = transport::pop_front(sending_);
      unsent_bytes_ -= call.reply.size();
      retire(call);
    }
  }

  /// A client may shut down its sending side and still wait for its replies. Or it has gone.
  void on_end() override {
    linger_.start(kLinger);
    close_if_done();
  }

  void on_hang_up() override { hung_up_ = true; }

  void close_if_done() {
    if (linger_.running() && live_calls() == (incoming_ != nullptr ? 1 : 0)) close(peer_closed());
  }

  void on_closed(const Error& why) override { events().on_closed(why); }

  RecordStream stream_;
  ServerCall* incoming_ = nullptr;  ///< For a large record that is still arriving.
  transport::List<ServerCall, WaitingTag> unsent_;
  transport::List<ServerCall, WaitingTag> sending_;
  std::size_t unsent_bytes_ = 0;
  bool hung_up_ = false;
  transport::Timer linger_;
};

}  // namespace

std::unique_ptr<ServerChannel> accept_tcp(ServerResources& resources, transport::Socket socket,
                                          const Settings& settings, ServerChannel::Events& events) {
  socket.peer_timeout = settings.queue_pair.peer_timeout;
  return std::make_unique<TcpResponder>(resources, std::move(socket), settings, events);
}

}  // namespace rdmarpc::channel
