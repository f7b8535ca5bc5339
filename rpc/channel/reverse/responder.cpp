// The client's side of the reverse direction: it takes its server's calls to their handlers.
#include <fmt/core.h>

#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

class ReverseResponder final : public ServerChannel, ReverseWire::Party {
 public:
  ReverseResponder(ServerResources& resources, ReverseWire& wire,
                   const transport::SocketAddress& peer, const Settings& settings, Events& events)
      : ServerChannel(resources, peer, settings, events),
        wire_(&wire),
        // On TCP a server cannot know our credits, and to stop reading would hold up its replies.
        most_unanswered_(wire.limits().has_grants ? wire.limits().credits : transport::kMaxCredits),
        closer_(*resources.context.loop,
                [this] { this->events().on_closed(transport::peer_closed()); }) {
    wire.attach(this);
  }
  ReverseResponder(const ReverseResponder&) = delete;
  ReverseResponder& operator=(const ReverseResponder&) = delete;
  ~ReverseResponder() override {
    disown_calls();
    if (wire_ != nullptr) wire_->attach(nullptr);
  }

  void start() override {
    events().on_connected(
        {.scheme = std::string(settings().scheme->name), .peer = peer().to_string()});
  }
  void close(Error why) override {
    if (wire_ != nullptr) wire_->close(std::move(why));
  }

 private:
  void on_message(const ReverseWire::Message& message) override {
    if (live_calls() - sending_count_ >= most_unanswered_ ||
        sending_count_ > most_unanswered_ + transport::kMaxCredits) {
      return close({ErrorKind::kProtocol, "the server sent more calls than it had credits"});
    }
    ServerCallHandle call = open_call(message.rpc.size());
    call->chunks.header->clear_lists();
    call->chunks.header->xid = message.xid;
    call->chunks.reply_bytes = 0;
    if (message.has_chunks) {
      step(*call, WaitingFor::kSendQueue);
      return wire_->refuse(xid_of_sending(std::move(call)));
    }
    const MutableBytes copy = context().pool->fill(call->inbound.storage, message.rpc.size());
    copy_bytes(message.rpc, copy);
    call->inbound.message = copy;
    call->inbound.reply_room = wire_->limits().message_bytes;
    deliver(std::move(call));
  }

  void receive_rest(ServerCallHandle call) override { deliver(std::move(call)); }

  /// Even a one-way call gets a reply, since only that returns its credit.
  void send_reply(ServerCallHandle call) override {
    const OutboundMessage& reply = call->handling.reply;
    const std::uint32_t xid = xid_of_sending(std::move(call));
    if (wire_ == nullptr) return;
    const std::size_t room = wire_->limits().message_bytes;
    if (reply.size() <= room) return wire_->send(xid, reply);
    events().on_warning(fmt::format(
        "a reply to the server travels inline: this one has {} bytes, and the connection takes {}",
        reply.size(), room));
    wire_->refuse(xid);
  }

  /// Keeps the call until its answer has gone.
  std::uint32_t xid_of_sending(ServerCallHandle call) {
    ++sending_count_;
    return sending_.push(std::move(call)).chunks.header->xid;
  }

  void on_sent() override {
    --sending_count_;
    sending_.pop().reset();
  }

  void on_wire_gone() override {
    wire_ = nullptr;
    closer_.schedule();
  }

  [[nodiscard]] transport::Traffic traffic() const override { return {}; }

  ReverseWire* wire_;
  std::uint32_t most_unanswered_;
  CallQueue sending_;
  std::uint32_t sending_count_ = 0;
  transport::Task closer_;
};

}  // namespace

std::unique_ptr<ServerChannel> accept_reverse(ServerResources& resources, ReverseWire& wire,
                                              const transport::SocketAddress& peer,
                                              const Settings& settings,
                                              ServerChannel::Events& events) {
  return std::make_unique<ReverseResponder>(resources, wire, peer, settings, events);
}

}  // namespace rdmarpc::channel
