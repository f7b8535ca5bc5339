#include "transport/iwarp/provider.h"

#include "transport/iwarp/handshake.h"
#include "transport/iwarp/receiver.h"
#include "transport/iwarp/sender.h"

namespace rdmarpc::iwarp {
namespace {

using namespace std::chrono_literals;
using namespace transport;
using proto::MpaFrameType;
using proto::TerminateCause;

/// A busy sender must let its own receiver, and other connections, have a turn.
constexpr int kBatchesPerTurn = 4;
/// So many chains go without waiting for the end of the turn, so that the peer can start on them
/// while we make more.
constexpr std::uint32_t kChainsPerWrite = 32;
constexpr Duration kFirstNudge = 100ms;
constexpr Duration kLastNudge = 1600ms;

class IwarpQueuePair final : public QueuePair, Stream::Events, Receiver::Owner {
 public:
  IwarpQueuePair(Context& context, Socket socket, const QueuePairOptions& options)
      : QueuePair(context),
        options_(options),
        initiator_(!socket.descriptor),
        frame_reader_(initiator_ ? MpaFrameType::kReply : MpaFrameType::kRequest),
        stream_(context, std::move(socket), *this),
        keys_(context.random),
        sender_(context, keys_),
        receiver_(context, options, keys_, sender_, *this),
        flusher_(*context.loop, [this] { close_if_out_of_memory([this] { flush(); }); }),
        next_turn_(*context.loop, [this] { flusher_.schedule(); }),
        nudge_(*context.loop, [this] { close_if_out_of_memory([this] { nudge(); }); }),
        second_try_(*context.loop, [this] { close_if_out_of_memory([this] { try_again(); }); }) {}

  [[nodiscard]] const SocketAddress& peer() const override { return stream_.peer(); }
  [[nodiscard]] Traffic traffic() const override {
    Traffic traffic = stream_.traffic();
    traffic.received = receiver_.all_response_bytes();
    return traffic;
  }
  void post_receives(std::uint32_t count) override { receiver_.add_receives(count); }
  Result<RemoteAddress> reserve_key(Bytes memory, Access access) override {
    return keys_.reserve(memory, access);
  }
  void release_key(std::uint32_t key) override { keys_.release(key); }
  bool hold_read_responses(bool hold) override {
    sender_.hold_responses(hold);
    if (!closed()) flusher_.schedule();
    return true;
  }
  [[nodiscard]] std::size_t unanswered_reads() const override { return sender_.responses(); }

  /// Keys change at once, so that a peer that has stopped reading cannot delay a revocation.
  void post(WorkId id, std::span<const WorkRequest> chain) override {
    if (closed()) return;
    const WorkRequest* last_message = nullptr;
    for (const WorkRequest& request : chain) {
      count(request);
      if (request.opcode == Opcode::kBind) {
        keys_.find(request.remote.key)->bound = true;
      } else if (request.opcode != Opcode::kInvalidate) {
        if (last_message != nullptr) sender_.queue(*last_message, std::nullopt);
        last_message = &request;
      } else if (!revoke(*keys_.find(request.remote.key))) {
        return close({ErrorKind::kDisconnected, "memory was revoked while the peer was using it"});
      }
    }
    if (last_message != nullptr) {
      sender_.queue(*last_message, id);
    } else {
      local_completions_.push(id);
    }
    if (last_message != nullptr && ++unwritten_chains_ == kChainsPerWrite) write_batches(1);
    flusher_.schedule();
  }

 private:
  [[nodiscard]] Capabilities capabilities() const {
    return {.send_slots = options_.send_slots,
            .receives = options_.receives,
            .sends_invalidate = true,
            .accepts_invalidate = true,
            .revokes_in_flight = true,
            .notices_lost_peer = true};
  }

  void begin() override { stream_.start(); }
  void tear_down() override { stream_.close(); }
  [[nodiscard]] bool stopped() const override { return closed(); }

  void on_connected() override {
    if (initiator_) send_frame(MpaFrameType::kRequest, make_request(options_, peer_to_peer_));
  }

  void send_frame(MpaFrameType type, proto::MpaFrame frame) {
    frame.private_data = events().private_data(capabilities());
    sender_.batch().append(proto::encode_mpa_frame(type, frame));
    sender_.batch().write(stream_);
  }

  void continue_handshake() {
    Result<std::optional<proto::MpaFrame>> read = frame_reader_.read(stream_);
    if (!read) return close(read.error());
    std::optional<proto::MpaFrame>& frame = *read;
    if (!frame) return;
    if (initiator_) {
      Result<Agreement> agreement = accept_reply(options_, std::move(*frame));
      return agreement ? establish(*std::move(agreement)) : close(agreement.error());
    }
    proto::MpaFrame reply;
    Agreement agreement = answer_request(options_, std::move(*frame), reply);
    send_frame(MpaFrameType::kReply, std::move(reply));
    establish(std::move(agreement));
  }

  void establish(Agreement agreement) {
    Link& link = agreement.link;
    link.capabilities = capabilities();
    sender_.configure(link.crc, agreement.send_markers, link.ord);
    receiver_.configure(link.crc, link.ird);
    established_ = true;
    nudge_wanted_ = initiator_;
    if (agreement.ird_too_small) on_violation(TerminateCause::kInsufficientIrd, {});
    if (closed()) return;
    if (agreement.sends_ready_to_receive) send_empty_write();
    events().on_established(link);
  }

  bool on_readable() override {
    if (closed()) return false;
    if (!established_) {
      continue_handshake();
      return established_;
    }
    const bool received = receiver_.reader().pump(stream_);
    if (sender_.has_work()) flusher_.schedule();
    return received;
  }

  void on_writable() override {
    blocked_ = false;
    flusher_.schedule();
  }
  void on_failed(Error error) override {
    if (established_ || !stream_.was_reset()) return close(std::move(error));
    if (may_try_peer_to_peer()) return second_try_.schedule();
    on_end();  // A peer's close is a reset if our Request had reached it.
  }
  void on_end() override {
    if (established_) return close(peer_closed());
    close({ErrorKind::kUnreachable,
           "the peer closed the connection during the MPA exchange: it may be full, not speak "
           "iWARP, or need ?mpa=1"});
  }

  /// Intel's adapters reset a Request of revision 2 that is not for peer-to-peer mode. That mode is
  /// not the first offer, because in it a client that closes early can crash the kernel of siw.
  [[nodiscard]] bool may_try_peer_to_peer() {
    const bool request_was_sent = sender_.batch().written() > 0 && sender_.batch().empty();
    return initiator_ && options_.mpa_revision == 2 && !peer_to_peer_ && request_was_sent;
  }

  void try_again() {
    if (closed()) return;
    peer_to_peer_ = true;
    frame_reader_ = FrameReader(MpaFrameType::kReply);
    stream_.start();
  }

  /// The responder may send no FPDU before it has received one (RFC 5044, 7.1.2).
  [[nodiscard]] bool may_frame() const {
    return established_ && (initiator_ || receiver_.has_received());
  }

  void write_batches(int most) {
    unwritten_chains_ = 0;
    SendBatch& batch = sender_.batch();
    for (int i = 0; i < most && !closed() && !blocked_; ++i) {
      if (batch.empty() && may_frame()) sender_.fill();
      if (batch.empty()) break;
      blocked_ = !batch.write(stream_);
      if (may_frame() && std::exchange(nudge_wanted_, false)) nudge_.start(nudge_delay_);
    }
  }

  void flush() {
    write_batches(kBatchesPerTurn);
    if (may_frame() && !blocked_ && sender_.has_work()) next_turn_.start(Duration::zero());

    while (!closed() && !local_completions_.empty()) events().on_complete(local_completions_.pop());
    while (!closed()) {
      const std::optional<WorkId> id = sender_.take_completion();
      if (!id) break;
      events().on_complete(*id);
    }
  }

  void send_empty_write() {
    sender_.queue({.opcode = Opcode::kWrite}, std::nullopt);
    flusher_.schedule();
  }

  /// siw starts to read only after sending its Reply, and may miss an FPDU that came at once.
  /// More bytes wake it, and an empty Write means nothing to any peer.
  void nudge() {
    if (receiver_.has_received()) return;
    send_empty_write();
    nudge_delay_ *= 4;
    if (nudge_delay_ <= kLastNudge) nudge_.start(nudge_delay_);
  }

  /// False if a transfer with this key is under way, which cannot be stopped half done.
  bool revoke(KeyTable::Entry& entry) {
    entry.bound = false;
    return entry.responses == 0 && entry.responses_end <= sender_.batch().written() &&
           !receiver_.reader().is_placing(entry.key);
  }

  void on_send(Bytes message, std::optional<std::uint32_t> invalidate) override {
    if (invalidate) {
      KeyTable::Entry* const entry = keys_.find(*invalidate);
      // The late reply to an abandoned call names a key that is revoked but still reserved.
      if (entry == nullptr || !revoke(*entry)) {
        return on_violation(TerminateCause::kCannotInvalidate, {});
      }
    }
    events().on_receive(message, invalidate);
  }

  void on_read_done(WorkId id) override { events().on_complete(id); }

  void on_terminate(TerminateCause cause) override {
    close({ErrorKind::kDisconnected, "the peer reported: " + proto::describe(cause)});
  }

  void on_violation(TerminateCause cause, Bytes read_request) override {
    // One try: a peer that is not reading does not get to hold the connection open.
    sender_.frame_terminate(
        proto::encode_terminate(cause, receiver_.reader().current_head(), read_request));
    close({ErrorKind::kProtocol, "iWARP fault by the peer: " + proto::describe(cause)});
    sender_.batch().write(stream_);
  }

  QueuePairOptions options_;
  bool initiator_;
  bool peer_to_peer_ = false;
  bool established_ = false;
  bool blocked_ = false;
  bool nudge_wanted_ = false;
  std::uint32_t unwritten_chains_ = 0;
  Duration nudge_delay_ = kFirstNudge;
  FrameReader frame_reader_;
  Stream stream_;
  KeyTable keys_;
  Sender sender_;
  Receiver receiver_;
  Fifo<WorkId> local_completions_;
  Task flusher_;
  Timer next_turn_;
  Timer nudge_;
  Task second_try_;
};

class IwarpProvider final : public Provider {
 public:
  explicit IwarpProvider(Context& context) : context_(context) {}

  std::unique_ptr<QueuePair> connect(const SocketAddress& address,
                                     const QueuePairOptions& options) override {
    return std::make_unique<IwarpQueuePair>(
        context_,
        Socket{.peer = address, .peer_timeout = options.peer_timeout, .route = options.route},
        options);
  }

  Result<std::unique_ptr<Listener>> listen(const SocketAddress& address,
                                           AcceptHandler<Incoming> on_accept) override {
    auto wrap = [on_accept = std::move(on_accept)](Result<Socket> accepted) mutable {
      if (!accepted) return on_accept(accepted.error());
      const SocketAddress peer = accepted->peer;
      on_accept(Incoming{peer, [socket = *std::move(accepted)](
                                   Provider& provider, const QueuePairOptions& options) mutable {
                           socket.peer_timeout = options.peer_timeout;
                           socket.route = options.route;
                           return std::make_unique<IwarpQueuePair>(
                               dynamic_cast<IwarpProvider&>(provider).context_, std::move(socket),
                               options);
                         }});
    };
    return listen_tcp(*context_.loop, address, std::move(wrap));
  }

 private:
  Context& context_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(Context& context) {
  return std::make_unique<IwarpProvider>(context);
}

}  // namespace rdmarpc::iwarp
