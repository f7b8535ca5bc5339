// The client's side of RPC-over-RDMA: credits, and the life of each call's keys.
#include <deque>

#include "proto/rpc_message.h"
#include "rpc/channel/rdma/chunk_offer.h"
#include "rpc/channel/rdma/connection.h"
#include "rpc/channel/rdma/send_queue.h"
#include "transport/loop/deadline.h"

namespace rdmarpc::channel {
namespace {

using namespace std::chrono_literals;
using proto::HeaderCheck;
using proto::RdmaProc;
using transport::Opcode;

/// How long an overdue call waits for its revocation before the connection is closed instead.
constexpr transport::Duration kRevocationPatience = 1s;

/// One use of a credit. It can outlive its call, whose reply may still come, and until then its
/// keys may name nothing else.
struct Exchange : XidEntry {
  std::uint64_t index = 0;
  ClientCall* call = nullptr;  ///< Null once released.
  ChunkOffer offer;
  transport::Buffer send;  ///< Until the Send completes, which can be after the reply.
  bool answered = false;
  bool revoking = false;
  bool overdue = false;
};

struct RequesterWork {
  Exchange* exchange = nullptr;
  bool is_revocation = false;
};

Rejection rejection_from(const proto::TransportHeader& header) {
  if (header.err == proto::RdmaErrcode::kChunk) return {.status = Status::kErrChunk};
  return {.status = Status::kErrVers, .low = header.vers_low, .high = header.vers_high};
}

class RdmaRequester final : public ClientChannel, transport::QueuePair::Events {
 public:
  RdmaRequester(transport::Context& context, std::unique_ptr<transport::QueuePair> queue_pair,
                const Settings& settings, ClientChannel::Events& events)
      : context_(context),
        settings_(settings),
        events_(events),
        unanswered_(settings.credits),
        queue_pair_(std::move(queue_pair)),
        send_queue_(*queue_pair_),
        patience_(*context.loop, [this] {
          close(transport::make_error(ErrorKind::kDisconnected,
                                      {"a call's memory could not be revoked in time"}));
        }) {
    queue_pair_->start(*this);
  }

  void close(Error why) override { queue_pair_->close(std::move(why)); }
  [[nodiscard]] bool can_send(std::uint32_t xid) const override {
    return credits_.available() > 0 && !unanswered_.contains(xid) && !queue_pair_->closed();
  }
  [[nodiscard]] std::uint32_t window() const override { return credits_.limit(); }
  [[nodiscard]] bool has_grants() const override { return true; }
  [[nodiscard]] std::uint32_t abandoned() const override { return abandoned_; }

  Result<> send(ClientCall& call) override {
    Exchange& exchange = take_exchange();
    if (Result<> built = exchange.offer.build(context_, *queue_pair_, call, limits_); !built) {
      recycle(exchange);
      return built;
    }
    credits_.take(1);
    call.ticket = exchange.index;
    exchange.call = &call;
    exchange.xid = call.xid;
    unanswered_.insert(exchange);
    exchange.offer.header().credit = wanted_;
    build_send(context_, exchange.offer.header(), call.message, exchange.send);

    chain_keys(exchange, Opcode::kBind, std::nullopt);
    chain_.push_back({.opcode = Opcode::kSend, .local = exchange.send.bytes()});
    send_queue_.submit(chain_, {.exchange = &exchange});
    return {};
  }

  void ask_for_grant(std::uint32_t xid) override {
    if (!can_send(xid)) return;
    ClientCall& request = grant_request_.emplace(*context_.pool);
    request.xid = xid;
    proto::encode_call(request.message, xid, kGrantRequest, nullptr);
    if (const Result<> sent = send(request); !sent) close(sent.error());
  }

  void abandon(ClientCall& call) override {
    if (queue_pair_->closed()) return;  // Closing releases it.
    Exchange& exchange = exchanges_[call.ticket];
    if (exchange.overdue) return;
    if (!exchange.answered) {
      if (!exchange.offer.keys().empty() && !revokes_in_flight_) {
        return close({ErrorKind::kDisconnected,
                      "the connection was closed to take back the memory of an abandoned call"});
      }
      ++abandoned_;
      revoke(exchange, std::nullopt);
    }
    exchange.overdue = true;
    if (exchange.revoking && overdue_revocations_++ == 0) patience_.start(kRevocationPatience);
  }

 private:
  std::vector<std::byte> private_data(const transport::Capabilities& capabilities) override {
    return encode_private_data(local_private_data(Role::kRequester, settings_, capabilities));
  }

  void on_established(const transport::Link& link) override {
    ConnectionInfo info = negotiate(Role::kRequester, settings_, link, queue_pair_->peer());
    limits_ = {.call_threshold = info.inline_call_bytes,
               .reply_threshold = info.inline_reply_bytes,
               .segment_bytes = settings_.segment_bytes};
    revokes_in_flight_ = link.capabilities.revokes_in_flight;
    send_queue_.set_slots(link.capabilities.send_slots);
    wanted_ = link.capabilities.receives;
    credits_.set_limit(1);  // Until the first reply (RFC 8166, 3.3.3).
    events_.on_connected(std::move(info));
  }

  void on_receive(Bytes message, std::optional<std::uint32_t> invalidated) override {
    queue_pair_->post_receives(1);
    XdrReader in(message);
    const HeaderCheck check = proto::decode_header(in, reply_);
    Exchange* const exchange = check == HeaderCheck::kTooShort || is_backward_call(check, in.rest())
                                   ? nullptr
                                   : unanswered_.find(reply_.xid);
    if (invalidated &&
        (exchange == nullptr || std::ranges::count(exchange->offer.keys(), *invalidated) == 0)) {
      return close({ErrorKind::kProtocol, "the server invalidated another call's key"});
    }
    if (exchange == nullptr) return;
    // Dropping a bad reply would leave the call waiting, and its credit lost.
    if (check != HeaderCheck::kOk || (!exchange->overdue && !settle(*exchange, in.rest()))) {
      return close({ErrorKind::kProtocol, "the server sent a malformed transport header"});
    }
    unanswered_.erase(*exchange);
    exchange->answered = true;
    credits_.give_back(1);
    credits_.set_limit(std::clamp(reply_.credit, 1U, wanted_));
    if (exchange->overdue) {
      --abandoned_;
    } else {
      revoke(*exchange, invalidated);
    }
    recycle_if_done(*exchange);
    if (!grant_request_) return events_.on_reply();
    grant_request_.reset();
    events_.on_grant();
  }

  /// The backward direction has XIDs of its own, and is not served (RFC 8167).
  [[nodiscard]] bool is_backward_call(HeaderCheck check, Bytes message) const {
    if (check != HeaderCheck::kOk || reply_.proc != RdmaProc::kMsg) return false;
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(message);
    return prefix && prefix->type == proto::MessageType::kCall;
  }

  bool settle(Exchange& exchange, Bytes inline_bytes) {
    if (reply_.proc != RdmaProc::kError) {
      return exchange.offer.accept(context_, reply_, inline_bytes, *exchange.call);
    }
    exchange.call->failure = proto::rejection_error(rejection_from(reply_));
    return true;
  }

  void revoke(Exchange& exchange, std::optional<std::uint32_t> already_invalid) {
    chain_keys(exchange, Opcode::kInvalidate, already_invalid);
    if (chain_.empty()) return release(exchange);
    exchange.revoking = true;
    send_queue_.submit(chain_, {.exchange = &exchange, .is_revocation = true});
  }

  void chain_keys(const Exchange& exchange, Opcode opcode, std::optional<std::uint32_t> except) {
    chain_.clear();
    for (const std::uint32_t key : exchange.offer.keys()) {
      if (key != except) chain_.push_back({.opcode = opcode, .remote = {.key = key}});
    }
  }

  void on_complete(transport::WorkId id) override {
    const std::optional<RequesterWork> work = send_queue_.complete(id);
    if (!work) return;
    Exchange& exchange = *work->exchange;
    if (work->is_revocation) {
      exchange.revoking = false;
      if (exchange.overdue && --overdue_revocations_ == 0) patience_.stop();
      if (patience_.running()) patience_.start(kRevocationPatience);
      release(exchange);
    } else {
      context_.pool->empty(exchange.send);
    }
    recycle_if_done(exchange);
  }

  void on_closed(const Error& why) override { events_.on_closed(why); }

  void release(Exchange& exchange) {
    ClientCall& call = *std::exchange(exchange.call, nullptr);
    if (!grant_request_) events_.on_released(call);
  }

  Exchange& take_exchange() {
    if (spare_.empty()) {
      spare_.push_back(&exchanges_.emplace_back());
      spare_.back()->index = exchanges_.size() - 1;
    }
    Exchange& exchange = *spare_.back();
    spare_.pop_back();
    return exchange;
  }

  void recycle_if_done(Exchange& exchange) {
    if (exchange.answered && !exchange.revoking && !exchange.send) recycle(exchange);
  }

  void recycle(Exchange& exchange) {
    exchange.offer.release(*queue_pair_);
    exchange.answered = exchange.overdue = false;
    spare_.push_back(&exchange);
  }

  transport::Context& context_;
  Settings settings_;
  ClientChannel::Events& events_;
  proto::CallLimits limits_;
  bool revokes_in_flight_ = false;
  std::uint32_t wanted_ = 0;
  Window credits_;
  std::optional<ClientCall> grant_request_;  ///< While it is in flight, no other call is.
  std::uint32_t abandoned_ = 0;
  std::uint32_t overdue_revocations_ = 0;

  std::deque<Exchange> exchanges_;
  std::vector<Exchange*> spare_;
  XidTable<Exchange> unanswered_;
  proto::TransportHeader reply_;
  std::vector<transport::WorkRequest> chain_;

  std::unique_ptr<transport::QueuePair> queue_pair_;  ///< Goes before the memory that it was lent.
  SendQueue<RequesterWork> send_queue_;
  transport::Deadline patience_;
};

}  // namespace

std::unique_ptr<ClientChannel> connect_rdma(transport::Context& context,
                                            transport::Provider& provider,
                                            const transport::SocketAddress& address,
                                            const Settings& settings,
                                            ClientChannel::Events& events) {
  return std::make_unique<RdmaRequester>(context, provider.connect(address, settings.queue_pair),
                                         settings, events);
}

}  // namespace rdmarpc::channel
