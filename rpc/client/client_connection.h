#pragma once

#include "rpc/client/paths.h"
#include "transport/loop/deadline.h"

namespace rdmarpc::detail {

/// One of a client's connections, through all its reconnections. For the loop's thread.
class ClientConnection final : channel::ClientChannel::Events {
 public:
  class Owner {
   public:
    virtual void on_connected(ConnectionInfo info) = 0;
    /// All that a path's name resolves to has been tried.
    virtual void on_unreachable() = 0;
    /// It may be able to take a call, or to connect again, or it may have become done().
    virtual void on_change() = 0;
    virtual void on_released(PendingCall& call) = 0;
    /// `calls` were in flight, and their memory is free.
    virtual void on_lost(CallList& calls, const Error& why) = 0;
    /// The connection now takes no more calls, and needs a successor.
    virtual void on_retiring(Path& path) = 0;
    /// Sends a probe on the connection, which has a credit for it.
    virtual void probe(ClientConnection& connection) = 0;
    [[nodiscard]] virtual bool has_substitute(const Path& path) const = 0;
    [[nodiscard]] virtual bool has_waiting_calls() const = 0;

   protected:
    ~Owner() = default;
  };

  ClientConnection(transport::Context& context, Destination& destination, Path& path, Owner& owner);
  ClientConnection(const ClientConnection&) = delete;
  ClientConnection& operator=(const ClientConnection&) = delete;
  ~ClientConnection() { path_.connected -= connected_ ? 1 : 0; }

  [[nodiscard]] Path& path() const { return path_; }
  /// Does nothing if it is connected, connecting, or backing off.
  void connect();
  /// Closes at once, and reports the calls in flight as lost.
  void drop(const Error& why);

  /// Whether send() may follow. If the connection first needs a grant, this asks for it.
  bool get_ready_for(const PendingCall& call) {
    if (!connected_ || retiring_) return false;
    if (awaits_grant_ && !call.is_null_procedure) return ask_for_grant(call);
    if (is_watched() && in_flight_count_ + channel_->abandoned() >= usable_window()) return false;
    return channel_->can_send(call.xid);
  }
  [[nodiscard]] bool can_probe(std::uint32_t xid) const { return channel_->can_send(xid); }
  /// For a path that is down: finds out whether it answers again.
  void test_path();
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
  std::unique_ptr<channel::ClientChannel> open_channel();
  void on_attempt_expired();
  void back_off();
  /// Whether its calls could move to another address, should this one fall silent.
  [[nodiscard]] bool is_watched() const { return destination_.patience.count() > 0; }
  /// Without the credit that is kept for a probe.
  [[nodiscard]] std::uint32_t usable_window() const {
    return channel_->window() - (is_watched() && channel_->window() > 1 ? 1 : 0);
  }
  void note_answer();
  void watch_silence();
  void check_silence();
  [[nodiscard]] std::uint32_t abandoned() const;
  void watch_abandoned();
  void check_abandoned();
  [[nodiscard]] bool needs_successor();

  transport::Context& context_;
  Destination& destination_;
  Path& path_;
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

  std::uint32_t silent_checks_ = 0;
  std::optional<std::uint32_t> probed_at_;  ///< At which of those.
  transport::Timer silence_timer_;
};

}  // namespace rdmarpc::detail
