#pragma once

#include "rpc/client/pending_call.h"
#include "transport/loop/deadline.h"

namespace rdmarpc::detail {

/// Where a client connects to, and how.
struct Destination {
  std::string name;  ///< For messages.
  std::vector<transport::SocketAddress> addresses;
  channel::Settings settings;
  transport::Duration connect_timeout{};
  std::shared_ptr<transport::Provider> provider;  ///< Null for tcp://.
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

  /// Whether send() may follow. If the connection first needs a grant, this asks for it.
  bool get_ready_for(const PendingCall& call) {
    if (!connected_ || retiring_) return false;
    if (awaits_grant_ && !call.is_null_procedure) return ask_for_grant(call);
    return channel_->can_send(call.xid);
  }
  [[nodiscard]] bool awaits_grant() const { return connected_ && awaits_grant_; }
  [[nodiscard]] std::uint32_t in_flight() const { return in_flight_count_; }
  [[nodiscard]] std::uint32_t window() const { return connected_ ? channel_->window() : 0; }
  [[nodiscard]] bool done() const { return retiring_ && in_flight_count_ == 0; }
  Result<> send(PendingCall& call);
  void abandon(PendingCall& call);
  /// For when a call has timed out while it waited. If this connection has not had its grant yet,
  /// the request for that now counts as an abandoned call.
  void give_up_on_grant();

 private:
  void on_connected(ConnectionInfo info) override;
  void on_reply() override;
  void on_grant() override;
  void on_released(channel::ClientCall& call) override;
  void on_closed(const Error& why) override;
  bool ask_for_grant(const PendingCall& first);
  void on_attempt_expired();
  void back_off();
  [[nodiscard]] std::uint32_t abandoned() const;
  void watch_abandoned();
  void check_abandoned();
  [[nodiscard]] bool needs_successor();

  transport::Context& context_;
  Destination& destination_;
  Owner& owner_;
  CallList in_flight_;
  std::uint32_t in_flight_count_ = 0;
  std::unique_ptr<channel::ClientChannel> channel_;
  bool connected_ = false;
  bool awaits_grant_ = false;
  bool asked_for_grant_ = false;
  bool retiring_ = false;
  std::size_t address_ = 0;
  std::size_t addresses_tried_ = 0;
  std::uint32_t fruitless_ = 0;  ///< Attempts since the last reply.
  transport::Deadline attempt_;
  transport::Timer pause_;  ///< After a failed attempt.

  /// What the last look at the abandoned calls found.
  struct AbandonedCheck {
    std::uint32_t count = 0;  ///< Of the looks since there were none.
    std::uint32_t abandoned = 0;
    bool had_calls = false;
    bool replied_since = false;
  } last_check_;
  transport::Timer abandoned_timer_;
};

}  // namespace rdmarpc::detail
