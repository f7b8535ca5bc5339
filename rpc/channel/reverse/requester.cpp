// The server's side of the reverse direction: its calls to a client, and their credits.
#include <fmt/core.h>

#include <set>

#include "proto/rpc_message.h"
#include "rpc/channel/client_channel.h"

namespace rdmarpc::channel {
namespace {

class ReverseRequester final : public ClientChannel, ReverseWire::Party {
 public:
  ReverseRequester(transport::Context& context, ReverseWire& wire, ConnectionInfo info,
                   Events& events)
      : pool_(*context.pool),
        wire_(&wire),
        limits_(wire.limits()),
        events_(events),
        window_(limits_.has_grants ? 1 : limits_.credits),  // Until the first reply.
        unanswered_(limits_.credits),
        starter_(*context.loop, [this, info = std::move(info)]() mutable {
          events_.on_connected(std::move(info));
        }) {
    wire.attach(this);
    starter_.schedule();
  }
  ReverseRequester(const ReverseRequester&) = delete;
  ReverseRequester& operator=(const ReverseRequester&) = delete;
  ~ReverseRequester() override {
    if (wire_ != nullptr) wire_->attach(nullptr);
  }

  void close(Error why) override {
    if (wire_ != nullptr) wire_->close(std::move(why));
  }
  [[nodiscard]] bool can_send(std::uint32_t xid) const override {
    return wire_ != nullptr && wire_->is_open() && used_credits() < window_ &&
           unsent_ < limits_.credits && !unanswered_.contains(xid) && !abandoned_.contains(xid);
  }
  [[nodiscard]] std::uint32_t window() const override { return window_; }
  /// Linux's client answers only its callback program, so no call may be spent on a grant.
  [[nodiscard]] bool has_grants() const override { return false; }
  /// A server cannot make another connection, so it is no use to count them.
  [[nodiscard]] std::uint32_t abandoned() const override { return 0; }

  Result<> send(ClientCall& call) override {
    if (call.message.size() > limits_.message_bytes) {
      return Error{ErrorKind::kInvalid,
                   fmt::format("a call to a client travels inline: this one has {} bytes, and the "
                               "connection takes {}",
                               call.message.size(), limits_.message_bytes)};
    }
    unanswered_.insert(call);
    ++unsent_;
    wire_->send(call.xid, call.message);
    tell_wire();
    return {};
  }

  void abandon(ClientCall& call) override {
    abandoned_.insert(call.xid);
    release(call);
    tell_wire();
  }

 private:
  [[nodiscard]] std::size_t used_credits() const { return unanswered_.size() + abandoned_.size(); }

  void tell_wire() {
    using enum ReverseWire::Awaited;
    if (wire_ == nullptr) return;
    if (unanswered_.size() > 0) return wire_->await(kReplies);
    wire_->await(abandoned_.empty() ? kNothing : kLateReplies);
  }

  void on_message(const ReverseWire::Message& message) override {
    if (message.has_chunks) {
      return close({ErrorKind::kProtocol, "the client's reply has chunks that were not offered"});
    }
    if (ClientCall* const call = unanswered_.find(message.xid)) {
      settle(*call, message);
      release(*call);
    } else if (abandoned_.erase(message.xid) == 0) {
      return;
    }
    if (limits_.has_grants) window_ = std::clamp(message.credit, 1U, limits_.credits);
    tell_wire();
    events_.on_reply();
  }

  void settle(ClientCall& call, const ReverseWire::Message& message) {
    if (message.error) {
      call.failure = proto::rejection_error({.status = *message.error});
      return;
    }
    const MutableBytes copy = pool_.fill(call.reply_storage, message.rpc.size());
    copy_bytes(message.rpc, copy);
    call.reply = copy;
  }

  void release(ClientCall& call) {
    unanswered_.erase(call);
    events_.on_released(call);
  }

  void on_sent() override {
    if (unsent_-- == limits_.credits) events_.on_grant();
  }
  void on_wire_gone() override { wire_ = nullptr; }

  transport::BufferPool& pool_;
  ReverseWire* wire_;
  ReverseWire::Limits limits_;
  Events& events_;
  std::uint32_t window_;
  XidTable<ClientCall> unanswered_;
  std::set<std::uint32_t> abandoned_;  ///< Their XIDs. Each keeps its credit until its reply.
  /// A client that answers calls without reading them must not make their copies pile up.
  std::uint32_t unsent_ = 0;
  transport::Task starter_;
};

}  // namespace

std::unique_ptr<ClientChannel> connect_reverse(transport::Context& context, ReverseWire& wire,
                                               ConnectionInfo info, ClientChannel::Events& events) {
  return std::make_unique<ReverseRequester>(context, wire, std::move(info), events);
}

}  // namespace rdmarpc::channel
