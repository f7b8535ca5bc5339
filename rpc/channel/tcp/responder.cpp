// The server's side of RPC on TCP. It holds a client back by not reading.
#include "rpc/channel/server_channel.h"
#include "rpc/channel/tcp/record_stream.h"

namespace rdmarpc::channel {
namespace {

constexpr std::size_t kMaxUnsentBytes = 4 * kMiB;
constexpr transport::Duration kLinger = std::chrono::seconds(2);

using transport::peer_closed;

class TcpResponder final : public ServerChannel, RecordStream::Owner {
 public:
  TcpResponder(ServerResources& resources, transport::Socket socket, const Settings& settings,
               Events& events)
      : ServerChannel(resources, socket.peer, settings, events),
        linger_(*resources.context.loop, [this] { close(peer_closed()); }),
        stream_(resources.context, std::move(socket), settings.max_message_bytes, *this) {}
  ~TcpResponder() override { disown_calls(); }

  void start() override { stream_.start(); }
  void close(Error why) override { stream_.close(std::move(why)); }

 private:
  void on_connected() override {
    events().on_connected(
        {.scheme = std::string(settings().scheme->name), .peer = peer().to_string()});
  }

  [[nodiscard]] transport::Traffic traffic() const override { return stream_.traffic(); }

  [[nodiscard]] bool has_room() const override {
    if (in_large_record_) return admitted_ != nullptr;
    return live_calls() < grant().now() && unsent_bytes_ < kMaxUnsentBytes;
  }

  void on_announced(std::size_t bytes, bool final) override {
    if (in_large_record_ || bytes <= kUnbudgetedBytes) return;
    ServerCallHandle call = open_call(0);
    in_large_record_ = true;
    admit(std::move(call), final ? bytes : settings().max_message_bytes);
  }

  void receive_rest(ServerCallHandle call) override {
    step(*call, WaitingFor::kPeerData);
    admitted_ = std::move(call);
    stream_.resume();
  }

  void on_record(transport::Buffer& storage, Bytes record) override {
    ServerCallHandle call =
        std::exchange(in_large_record_, false) ? std::move(admitted_) : open_call(record.size());
    call->inbound.message = keep_record(*context().pool, storage, record, call->inbound.storage);
    call->inbound.after_hang_up = hung_up_;
    peer_watch().note_data_received();
    Admission::shrink(*call, record.size());
    deliver(std::move(call));
  }

  /// The head alone goes on, as a call that is cut short, and so gets GARBAGE_ARGS.
  bool on_oversized(Bytes head, std::uint64_t bytes) override {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(head);
    if (!prefix || prefix->type != proto::MessageType::kCall) return false;
    warn_of_oversized_call(bytes);
    transport::Buffer none;
    on_record(none, head);
    return true;
  }

  void send_reply(ServerCallHandle call) override {
    unsent_bytes_ += call->handling.reply.size();
    unsent_.push(std::move(call));
    stream_.want_to_send();
  }

  void on_drained() override {
    end_sent_calls();
    while (!unsent_.empty() && !stream_.batch().full()) {
      const Handling& answer = sending_.push(unsent_.pop()).handling;
      if (!answer.silent) stream_.append(answer.reply);
    }
    if (stream_.batch().empty()) end_sent_calls();  // They were all silent.
    stream_.resume();
    close_if_done();
  }

  void end_sent_calls() {
    while (!sending_.empty()) {
      const ServerCallHandle call = sending_.pop();
      unsent_bytes_ -= call->handling.reply.size();
    }
  }

  /// A client may shut down its sending side and still wait for its replies. Or it has gone.
  void on_end() override {
    linger_.start(kLinger);
    close_if_done();
  }

  void on_hang_up() override { hung_up_ = true; }

  void close_if_done() {
    const std::uint32_t never_whole = in_large_record_ ? 1 : 0;
    if (linger_.running() && live_calls() == never_whole) close(peer_closed());
  }

  void on_closed(const Error& why) override { events().on_closed(why); }

  bool in_large_record_ = false;
  ServerCallHandle admitted_;  ///< That record's call, once it has its memory.
  CallQueue unsent_;
  CallQueue sending_;  ///< Their replies are in the stream's current batch.
  std::size_t unsent_bytes_ = 0;
  bool hung_up_ = false;
  transport::Timer linger_;
  RecordStream stream_;
};

}  // namespace

std::unique_ptr<ServerChannel> accept_tcp(ServerResources& resources, transport::Socket socket,
                                          const Settings& settings, ServerChannel::Events& events) {
  socket.peer_timeout = settings.queue_pair.peer_timeout;
  return std::make_unique<TcpResponder>(resources, std::move(socket), settings, events);
}

}  // namespace rdmarpc::channel
