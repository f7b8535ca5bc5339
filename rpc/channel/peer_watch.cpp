#include "rpc/channel/peer_watch.h"

#include <fmt/core.h>

namespace rdmarpc::channel {
namespace {

/// A peer is looked at this often in each timeout.
constexpr int kChecksPerTimeout = 6;
constexpr int kQuietChecksBeforeProbe = 2;
/// While another address starves, a stalled peer may hold memory for this part of a period.
constexpr int kStarvationDivisor = 5;

}  // namespace

PeerWatch::PeerWatch(transport::Loop& loop, transport::Duration timeout, const Roster& calls,
                     Admission& admission, Owner& owner)
    : loop_(loop),
      period_(timeout / kChecksPerTimeout),
      calls_(calls),
      admission_(admission),
      owner_(owner),
      timer_(loop, [this] { check(); }) {
  timer_.start(period_);
}

void PeerWatch::check() {
  timer_.start(period_);
  if (++quiet_checks_ >= kQuietChecksBeforeProbe && !probing_) {
    quiet_checks_ = 0;
    if (!transport::had_memory([&] { probing_ = owner_.probe(); })) {
      owner_.close(transport::out_of_memory());
    }
  }
  close_if_stalled(period_);
}

void PeerWatch::on_starvation() {
  if (admission_.bulk_bytes() > 0) close_if_stalled(period_ / kStarvationDivisor);
}

PeerWatch::Debts PeerWatch::debts() const {
  Debts debts{.to_take = probing_};
  for (const ServerCall& call : calls_) {
    const WaitingFor stage = call.progress.stage();
    if (stage == WaitingFor::kReadDepth || stage == WaitingFor::kPeerData) debts.to_send = true;
    if (stage == WaitingFor::kSendQueue) debts.to_take = true;
    if (call.memory.bulk_bytes() > 0 && !call.progress.is_lent()) debts.holds_memory = true;
  }
  return debts;
}

void PeerWatch::close_if_stalled(transport::Duration patience) {
  // A longer gap means that this process was not running, which is not the peer's fault.
  const transport::TimePoint now = loop_.now();
  const transport::Duration elapsed = std::min(now - std::exchange(last_look_, now), period_);

  const Debts owed = debts();
  const transport::Traffic moved =
      owed.to_send || owed.to_take ? owner_.traffic() : transport::Traffic();
  const transport::Duration not_sending = inbound_.look(owed.to_send, moved.received, elapsed);
  const transport::Duration not_taking = outbound_.look(owed.to_take, moved.delivered, elapsed);
  const transport::Duration stalled = std::max(not_sending, not_taking);

  const transport::Duration timeout = period_ * kChecksPerTimeout;
  const bool is_in_the_way = owed.holds_memory && admission_.others_wait();
  if (stalled < (is_in_the_way ? patience : timeout)) return;
  if (owed.holds_memory) admission_.distrust_peer(2 * timeout);
  owner_.close({ErrorKind::kTimedOut,
                fmt::format("the peer stalled: it has {} for {:.3g} s{}",
                            not_sending == stalled ? "not sent the data of its calls"
                                                   : "taken nothing that was sent to it",
                            std::chrono::duration<double>(stalled).count(),
                            is_in_the_way ? ", and holds memory that others need" : "")});
}

}  // namespace rdmarpc::channel
