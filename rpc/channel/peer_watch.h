#pragma once

#include "rpc/channel/admission.h"
#include "rpc/channel/stall_clock.h"
#include "transport/listener.h"

namespace rdmarpc::channel {

/// Closes the connection of a client that has vanished, or that has stalled: it does not send the
/// data of its calls, or does not take its replies. For the loop's thread.
class PeerWatch {
 public:
  class Owner {
   public:
    /// Nothing has come for a while. A channel that cannot tell otherwise whether the peer is still
    /// there sends something, and calls note_probed() when that has gone. Returns whether it did.
    virtual bool probe() { return false; }
    [[nodiscard]] virtual transport::Traffic traffic() const = 0;
    virtual void close(Error why) = 0;

   protected:
    ~Owner() = default;
  };

  PeerWatch(transport::Loop& loop, transport::Duration timeout, const Roster& calls,
            Admission& admission, Owner& owner);

  void note_call() { quiet_checks_ = 0; }
  void note_data_received() { inbound_.note_progress(); }
  void note_reply_taken() { outbound_.note_progress(); }
  void note_probed() {
    probing_ = false;
    outbound_.note_progress();
  }
  /// For when an address that holds no memory has been waiting for some, and nobody gives any back.
  void on_starvation();

 private:
  /// What the connection's calls are waiting for the peer to do.
  struct Debts {
    bool to_send = false;
    bool to_take = false;
    bool holds_memory = false;
  };

  void check();
  [[nodiscard]] Debts debts() const;
  /// `patience` is for a peer that holds memory while others wait for it.
  void close_if_stalled(transport::Duration patience);

  transport::Loop& loop_;
  transport::Duration period_;
  const Roster& calls_;
  Admission& admission_;
  Owner& owner_;
  transport::Timer timer_;
  transport::TimePoint last_look_;
  /// Each direction has its own, so that replies to small calls cannot hide an unanswered Read.
  StallClock inbound_;
  StallClock outbound_;
  int quiet_checks_ = 0;
  bool probing_ = false;
};

}  // namespace rdmarpc::channel
