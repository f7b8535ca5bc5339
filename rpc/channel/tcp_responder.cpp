// The server's side of RPC on TCP. It holds a client back by not reading.
#include "rpc/channel/record_stream.h"
#include "rpc/channel/server_channel.h"

namespace rdmarpc::channel {
namespace {

/// Smaller calls are bounded by the credits alone, as inline calls are on RDMA.
constexpr std::size_t kUnbudgetedBytes = 4 * kKiB;
constexpr std::size_t kMaxUnsentBytes = 4 * kMiB;

class TcpResponder final : public ServerChannel, RecordStream::Owner {
 public:
  TcpResponder(ServerResources& resources, transport::Socket socket, const Settings& settings,
               Events& events)
      : ServerChannel(resources, settings, events),
        stream_(resources.context, std::move(socket), settings.max_message_bytes, *this) {}

  void start() override { stream_.start(); }
  void close(Error why) override { stream_.close(std::move(why)); }
  [[nodiscard]] const transport::SocketAddress& peer() const override { return stream_.peer(); }

 private:
  void on_connected() override {
    events().on_connected({.scheme = "tcp", .peer = peer().to_string()});
  }

  [[nodiscard]] bool has_room() const override {
    return live_calls() < grant() && unsent_bytes_ < kMaxUnsentBytes && !awaits_memory();
  }

  void on_record(transport::Buffer storage, Bytes record) override {
    ServerCall& call = open_call();
    call.storage = std::move(storage);
    call.message = record;
    admit(call, record.size() > kUnbudgetedBytes ? record.size() : 0);
  }

  void on_admitted(ServerCall& call) override {
    stream_.resume();
    deliver(call);
  }

  void send_reply(ServerCall& call) override {
    unsent_bytes_ += call.reply.size();
    unsent_.push_back(call);
    stream_.want_to_send();
  }

  void on_drained() override {
    while (!sending_.empty()) {
      ServerCall& call = transport::pop_front(sending_);
      unsent_bytes_ -= call.reply.size();
      retire(call);
    }
    while (!unsent_.empty() && !stream_.batch().full()) {
      ServerCall& call = transport::pop_front(unsent_);
      stream_.append(call.reply);
      sending_.push_back(call);
    }
    stream_.resume();
    close_if_done();
  }

  /// A client may shut down its sending side and still wait for its replies.
  void on_end() override {
    ended_ = true;
    close_if_done();
  }

  void close_if_done() {
    if (ended_ && live_calls() == 0) {
      close({ErrorKind::kDisconnected, "the peer closed the connection"});
    }
  }

  void on_closed(const Error& why) override { events().on_closed(why); }

  RecordStream stream_;
  transport::List<ServerCall, WaitingTag> unsent_;
  transport::List<ServerCall, WaitingTag> sending_;
  std::size_t unsent_bytes_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<ServerChannel> accept_tcp(ServerResources& resources, transport::Socket socket,
                                          const Settings& settings, ServerChannel::Events& events) {
  return std::make_unique<TcpResponder>(resources, std::move(socket), settings, events);
}

}  // namespace rdmarpc::channel
