#pragma once

#include "rpc/pending_call.h"

namespace rdmarpc::detail {

/// Where a client connects to, and how.
struct Destination {
  std::string name;  ///< For messages.
  std::vector<transport::SocketAddress> addresses;
  channel::Settings settings;
  transport::Duration connect_timeout{};
  std::unique_ptr<transport::Provider> provider;  ///< Null for tcp://.
};

/// One of a client's connections, through all its reconnections. For the loop's thread.
class ClientConnection final : channel::ClientChannel::Events {
 public:
  class Owner {
   public:
    virtual void on_connected(ConnectionInfo info) = 0;
    /// Every address has been tried.
    virtual void on_unreachable(Error why) = 0;
    /// It may be able to take a call, or to connect again, or it may have become done().
    virtual void on_change() = 0;
    virtual void on_released(PendingCall& call) = 0;
    /// `calls` were in flight, and their memory is free.
    virtual void on_lost(CallList& calls, const Error& why) = 0;
    /// The connection now takes no more calls, and needs a successor.
    virtual void on_retiring() = 0;
    [[nodiscard]] virtual bool has_waiting_calls() const = 0;

   protected:
    ~Owner() = default;
  };

  ClientConnection(transport::Context& context, Destination& destination, Owner& owner);

  /// Does nothing if it is connected, connecting, or backing off.
  void connect();
  /// Closes at once, and reports the calls in flight as lost.
  void drop(const Error& why);

  [[nodiscard]] bool can_send(std::uint32_t xid) const {
    return channel_ && !retiring_ && channel_->can_send(xid);
  }
  [[nodiscard]] std::uint32_t in_flight() const { return in_flight_count_; }
  [[nodiscard]] std::uint32_t window() const { return connected_ ? channel_->window() : 0; }
  [[nodiscard]] bool done() const { return retiring_ && in_flight_count_ == 0; }
  Result<> send(PendingCall& call);
  void abandon(PendingCall& call);

 private:
  void on_connected(ConnectionInfo info) override;
  void on_reply() override;
  void on_released(channel::ClientCall& call) override;
  void on_closed(const Error& why) override;
  void on_timer();
  void back_off();
  void check_abandoned();

  transport::Context& context_;
  Destination& destination_;
  Owner& owner_;
  CallList in_flight_;
  std::uint32_t in_flight_count_ = 0;
  std::unique_ptr<channel::ClientChannel> channel_;
  bool connected_ = false;
  bool retiring_ = false;
  std::size_t address_ = 0;
  std::size_t addresses_tried_ = 0;
  std::uint32_t fruitless_ = 0;  ///< Attempts since the last reply.
  std::uint32_t abandoned_checks_ = 0;
  transport::Timer timer_;  ///< Ends an attempt to connect, or the pause after one.
  transport::Timer abandoned_timer_;
};

}  // namespace rdmarpc::detail
