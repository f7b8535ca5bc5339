// The server's side of RPC on TCP. It holds a client back by not reading.
#include "rpc/channel/server_channel.h"
#include "rpc/channel/tcp/reverse_records.h"

namespace rdmarpc::channel {
namespace {

constexpr std::size_t kMaxUnsentBytes = 4 * kMiB;
constexpr transport::Duration kLinger = std::chrono::seconds(2);
/// The replies to our own calls may lie behind calls that are beyond the grant, and handlers may be
/// waiting for those replies. So up to this many such calls are read, and held.
constexpr std::uint32_t kMostHeldCalls = 256;

using transport::peer_closed;
using Awaited = ReverseWire::Awaited;

class TcpResponder final : public ServerChannel, RecordStream::Owner {
 public:
  TcpResponder(ServerResources& resources, transport::Socket socket, const Settings& settings,
               Events& events)
      : ServerChannel(resources, socket.peer, settings, events),
        linger_(*resources.context.loop, [this] { close(peer_closed()); }),
        way_maker_(*resources.context.loop, [this] { make_way_for_replies(); }),
        reverse_(*resources.context.pool, stream_, settings.reverse_credits, &way_maker_),
        stream_(resources.context, std::move(socket), settings.max_message_bytes, *this) {}
  ~TcpResponder() override { disown_calls(); }

  void start() override { stream_.start(); }
  void close(Error why) override { stream_.close(std::move(why)); }
  ReverseWire* reverse_wire() override { return &reverse_; }

 private:
  void on_connected() override {
    events().on_connected(
        {.scheme = std::string(settings().scheme->name), .peer = peer().to_string()});
  }

  [[nodiscard]] transport::Traffic traffic() const override { return stream_.traffic(); }

  [[nodiscard]] bool has_room() const override {
    if (in_large_record_) return admitted_ != nullptr;
    const std::uint32_t beyond = reverse_.awaited() != Awaited::kNothing ? kMostHeldCalls : 0;
    return live_calls() < grant().now() + beyond && unsent_bytes_ < kMaxUnsentBytes;
  }

  /// The calls that fill the connection's share of memory may be those that wait for the replies.
  void make_way_for_replies() {
    if (stream_.closed()) return;
    waive_share_of_memory(reverse_.awaited() == Awaited::kReplies);
    stream_.resume();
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
    if (reverse_.is_attached()) return sort_out(std::move(call));
    deliver(std::move(call));
  }

  /// For a connection that carries calls both ways.
  [[gnu::noinline]] void sort_out(ServerCallHandle call) {
    const Bytes record = call->inbound.message;
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(record);
    if (prefix && prefix->type == proto::MessageType::kReply) {
      leave_order(*call);
      return reverse_.on_record(prefix->xid, record);
    }
    keep_place(*call);
    held_.push(std::move(call));
    ++held_count_;
    deliver_held();
  }

  void deliver_held() {
    // A large record that is still coming must not keep out the calls that came before it.
    const std::uint32_t coming = in_large_record_ ? 1 : 0;
    while (held_count_ > 0 && live_calls() - held_count_ - coming < grant().now()) {
      --held_count_;
      ServerCallHandle call = held_.pop();
      call->inbound.after_hang_up = hung_up_;
      deliver(std::move(call));
    }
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
    reverse_.on_drained();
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
    if (held_count_ > 0) deliver_held();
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
  CallQueue held_;
  std::uint32_t held_count_ = 0;
  CallQueue unsent_;
  CallQueue sending_;  ///< Their replies are in the stream's current batch.
  std::size_t unsent_bytes_ = 0;
  bool hung_up_ = false;
  transport::Timer linger_;
  transport::Task way_maker_;
  ReverseRecords reverse_;
  RecordStream stream_;
};

}  // namespace

std::unique_ptr<ServerChannel> accept_tcp(ServerResources& resources, transport::Socket socket,
                                          const Settings& settings, ServerChannel::Events& events) {
  socket.peer_timeout = settings.queue_pair.peer_timeout;
  return std::make_unique<TcpResponder>(resources, std::move(socket), settings, events);
}

}  // namespace rdmarpc::channel
