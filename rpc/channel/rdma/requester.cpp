// The client's side of RPC-over-RDMA: credits, and the life of each call's keys.
#include <deque>

#include "proto/rpc_message.h"
#include "rpc/channel/rdma/chunk_offer.h"
#include "rpc/channel/rdma/connection.h"
#include "rpc/channel/rdma/reverse_sends.h"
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
struct Exchange : XidEntry, ChainSubject {
  std::uint64_t index = 0;
  ClientCall* call = nullptr;  ///< Null once released.
  ChunkOffer offer;
  transport::Buffer send;  ///< Until the Send completes, which can be after the reply.
  bool answered = false;
  bool revoking = false;
  bool overdue = false;
};

Rejection rejection_from(const proto::TransportHeader& header) {
  if (header.err == proto::RdmaErrcode::kChunk) return {.status = Status::kErrChunk};
  return {.status = Status::kErrVers, .low = header.vers_low, .high = header.vers_high};
}

class RdmaRequester final : public ClientChannel, RdmaConnection::Party {
 public:
  RdmaRequester(transport::Context& context, std::unique_ptr<transport::QueuePair> queue_pair,
                const Settings& settings, ClientChannel::Events& events)
      : context_(context),
        settings_(settings),
        events_(events),
        unanswered_(settings.credits),
        connection_(context, std::move(queue_pair), settings_, RdmaConnection::End::kClient, *this),
        patience_(*context.loop, [this] {
          close(transport::make_error(ErrorKind::kDisconnected,
                                      {"a call's memory could not be revoked in time"}));
        }) {
    connection_.attach_reverse(reverse_, settings.reverse_credits);
    connection_.start();
  }

  void close(Error why) override { connection_.close(std::move(why)); }
  ReverseWire* reverse_wire() override { return &reverse_; }
  [[nodiscard]] bool can_send(std::uint32_t xid) const override {
    return credits_.available() > 0 && !unanswered_.contains(xid) && !connection_.closed();
  }
  [[nodiscard]] std::uint32_t window() const override { return credits_.limit(); }
  [[nodiscard]] bool has_grants() const override { return true; }
  [[nodiscard]] std::uint32_t abandoned() const override { return abandoned_; }

  Result<> send(ClientCall& call) override {
    Exchange& exchange = take_exchange();
    if (Result<> built = exchange.offer.build(context_, connection_.queue_pair(), call, limits_);
        !built) {
      recycle(exchange);
      return built;
    }
    credits_.take(1);
    call.ticket = exchange.index;
    exchange.call = &call;
    exchange.xid = call.xid;
    unanswered_.insert(exchange);
    exchange.offer.header().credit = wanted_;
    connection_.build_send(exchange.offer.header(), call.message, exchange.send);

    chain_keys(exchange, Opcode::kBind, std::nullopt);
    chain_.push_back({.opcode = Opcode::kSend, .local = exchange.send.bytes()});
    connection_.submit(chain_, {ChainTag::Kind::kCall, &exchange});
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
    if (connection_.closed()) return;  // Closing releases it.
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
  void on_established(const ConnectionInfo& info, const transport::Link& link,
                      std::uint32_t receives) override {
    limits_ = {.call_threshold = info.inline_call_bytes,
               .reply_threshold = info.inline_reply_bytes,
               .segment_bytes = settings_.segment_bytes};
    revokes_in_flight_ = link.capabilities.revokes_in_flight;
    wanted_ = receives;
    credits_.set_limit(1);  // Until the first reply (RFC 8166, 3.3.3).
    events_.on_connected(info);
  }

  void on_message(const RdmaConnection::Message& message) override {
    connection_.replace_receive();
    proto::TransportHeader& header = *message.header;
    const std::optional<std::uint32_t> invalidated = message.invalidated;
    Exchange* const exchange =
        message.check == HeaderCheck::kTooShort ? nullptr : unanswered_.find(header.xid);
    if (invalidated && !has_key(exchange, *invalidated)) {
      return close({ErrorKind::kProtocol, "the server invalidated another call's key"});
    }
    if (exchange == nullptr) return;
    // Dropping a bad reply would leave the call waiting, and its credit lost.
    bool is_sound = message.check == HeaderCheck::kOk;
    if (is_sound && !exchange->overdue) is_sound = settle(*exchange, header, message.after_header);
    if (!is_sound) {
      return close({ErrorKind::kProtocol, "the server sent a malformed transport header"});
    }
    unanswered_.erase(*exchange);
    exchange->answered = true;
    credits_.give_back(1);
    credits_.set_limit(std::clamp(header.credit, 1U, wanted_));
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

  static bool has_key(const Exchange* exchange, std::uint32_t key) {
    return exchange != nullptr && std::ranges::count(exchange->offer.keys(), key) > 0;
  }

  bool settle(Exchange& exchange, proto::TransportHeader& reply, Bytes inline_bytes) {
    if (reply.proc != RdmaProc::kError) {
      return exchange.offer.accept(context_, reply, inline_bytes, *exchange.call);
    }
    exchange.call->failure = proto::rejection_error(rejection_from(reply));
    return true;
  }

  void revoke(Exchange& exchange, std::optional<std::uint32_t> already_invalid) {
    chain_keys(exchange, Opcode::kInvalidate, already_invalid);
    if (chain_.empty()) return release(exchange);
    exchange.revoking = true;
    connection_.submit(chain_, {ChainTag::Kind::kRevocation, &exchange});
  }

  void chain_keys(const Exchange& exchange, Opcode opcode, std::optional<std::uint32_t> except) {
    chain_.clear();
    for (const std::uint32_t key : exchange.offer.keys()) {
      if (key != except) chain_.push_back({.opcode = opcode, .remote = {.key = key}});
    }
  }

  void on_complete(ChainTag tag) override {
    auto& exchange = static_cast<Exchange&>(*tag.subject);
    if (tag.kind == ChainTag::Kind::kRevocation) {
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
    exchange.offer.release(connection_.queue_pair());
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
  std::vector<transport::WorkRequest> chain_;

  ReverseSends reverse_{connection_, RdmaConnection::End::kClient};
  RdmaConnection connection_;  ///< Goes before the memory that it was lent.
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
