#pragma once

#include <variant>

#include "rpc/channel/server_channel.h"
#include "rpc/server/connection_count.h"
#include "rpc/server/connection_link.h"
#include "rpc/server/dispatcher.h"

namespace rdmarpc::detail {

using Log = std::function<void(LogLevel, std::string_view)>;

/// A connection on its way from a listener to its loop. Destroying it refuses it.
struct Arrival {
  transport::Url listener;
  transport::SocketAddress peer;
  /// The last is for a client's own connection, on which it serves its server.
  std::variant<transport::Socket, transport::Incoming, channel::ReverseWire*> link;
  std::uint64_t id = 0;
  ConnectionCount::Ticket counted{};
};

/// Joins one client's channel to the dispatcher and the log. For the loop's thread.
class AcceptedConnection final : public channel::ServerChannel::Events {
 public:
  AcceptedConnection(Runtime& runtime, Dispatcher& dispatcher, const Log& log, Arrival& arrival);

  /// `destroy` runs once the channel has closed.
  void start(std::unique_ptr<channel::ServerChannel> channel, transport::Duration handshake_timeout,
             transport::Job destroy);

  [[nodiscard]] std::uint64_t id() const { return link_->id(); }
  /// Close it once the channel is gone.
  [[nodiscard]] const std::shared_ptr<ConnectionLink>& link() const { return link_; }
  [[nodiscard]] channel::ServerChannel& channel() const { return *channel_; }
  /// For a server that stops. Only link() may be used afterwards.
  void drop_channel() { channel_.reset(); }
  /// It has closed during its set-up, for lack of a resource such as pinned memory.
  [[nodiscard]] bool was_refused() const { return was_refused_; }
  [[nodiscard]] ConnectionStatus status() const;

 private:
  void on_connected(const ConnectionInfo& info) override;
  bool answers_early(channel::ServerCall& call, Bytes head) override {
    return dispatcher_.turns_away(call, head);
  }
  void on_message(channel::ServerCallHandle call) override;
  void on_ready(channel::ServerCallHandle call) override { dispatcher_.dispatch(std::move(call)); }
  void on_large_results(const channel::ServerCall& call, std::size_t bytes) override;
  void on_warning(std::string_view message) override { log(LogLevel::kWarning, message); }
  void on_closed(const Error& why) override;
  void log(LogLevel level, std::string_view message) const;

  Runtime& runtime_;
  Dispatcher& dispatcher_;
  const Log& log_;
  std::shared_ptr<ConnectionLink> link_;
  ConnectionCount::Ticket counted_;
  transport::TimePoint began_;
  ConnectionInfo info_;
  transport::Job destroy_;
  std::unique_ptr<channel::ServerChannel> channel_;
  transport::Timer handshake_;
  bool was_refused_ = false;
  bool warned_of_results_ = false;
};

}  // namespace rdmarpc::detail
