// Waiters for locks, and the CB_NOTIFY_LOCK that wakes them (RFC 5661, 20.11). That is only a hint:
// the client then asks for the lock again, as it also does now and then by itself.
#include "nfs/server/v4/state/state.h"
#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr std::size_t kMostNotices = 1024;

/// The status of its CB_SEQUENCE.
std::uint32_t sequence_status(const Reply& reply) {
  Decoder in = reply.results();
  const std::uint32_t overall = in.u32();
  in.opaque(NFS4_OPAQUE_LIMIT);
  const auto [count, number, status] = in.words<3>();
  if (in.ok() && count > 0) return status;
  return overall != NFS4_OK ? overall : unsigned{NFS4ERR_BADXDR};
}

}  // namespace

void State::set_callback_target(Session& session, CallbackTarget target) {
  const std::scoped_lock lock(mutex_);
  session.back.target = std::move(target);
}

void State::add_waiter(const Locker& locker, const RangeLock& lock) {
  ClientState& client = *locker.open.client;
  const Clock::time_point now = Clock::now();
  // A client does not say when it gives up.
  const std::size_t ended = locker.open.waiters.remove_if([&](const Waiter& waiter) {
    return waiter.owner == locker.owner || now - waiter.since > lease_;
  });
  count_locks(client, -static_cast<std::int64_t>(ended));
  if (!has_room_for_locks(client, 1)) return;
  locker.open.waiters.push_back({std::string(locker.owner), lock, now});
  count_locks(client, 1);
}

void State::wake_waiters(FileState& file) {
  for (OpenState* const open : file.opens) {
    ClientState& client = *open->client;
    const std::size_t woken = open->waiters.remove_if([&](const Waiter& waiter) {
      if (find_conflict(file, client, waiter.owner, waiter.lock)) return false;
      transport::had_memory([&] {
        if (client.notices.size() < kMostNotices)
          client.notices.push_back({file.handle, waiter.owner});
      });
      return true;
    });
    count_locks(client, -static_cast<std::int64_t>(woken));
    send_notices(client);
  }
}

void State::send_notices(ClientState& client) {
  for (Session* const session : client.sessions) {
    Backchannel& back = session->back;
    if (client.notices.empty() || back.is_running || back.has_fault || !back.target ||
        !back.caller || back.caller->is_gone()) {
      continue;
    }
    Client& way = back.caller->client();
    const CallbackTarget& target = *back.target;
    back.is_running = transport::had_memory([&] {
      const Procedure called{target.program, NFS_CB, CB_COMPOUND};
      Call call =
          target.credentials ? way.prepare(called, *target.credentials) : way.prepare(called);
      const Notice& notice = client.notices.front();
      coders::codec_CB_NOTIFY_LOCK4call.encode(
          call.args(), {.tag = {},
                        .minorversion = back.minor_version,
                        .callback_ident = 0,
                        .count = 2,
                        .sequence_op = OP_CB_SEQUENCE,
                        .sequence = {session->id, back.sequence, 0, 0, FALSE},
                        .referring_calls = 0,
                        .notify_op = OP_CB_NOTIFY_LOCK,
                        .fh = as_opaque(notice.handle),
                        .lock_owner = {client.id, as_opaque(notice.owner)}});
      way.call(std::move(call), [weak = weak_from_this(), secret = session->id.secret,
                                 notice](const Result<Reply>& outcome) {
        const std::shared_ptr<State> state = weak.lock();
        if (!state) return;
        const std::scoped_lock lock(state->mutex_);
        const auto found = state->sessions_.find(secret);
        if (found != state->sessions_.end()) state->end_callback(*found->second, notice, outcome);
      });
    });
    client.notices.pop_front();
  }
}

void State::end_callback(Session& session, const Notice& notice, const Result<Reply>& outcome) {
  Backchannel& back = session.back;
  back.is_running = false;
  // Without a reply, the number stays. If the client has seen it after all, it says so next time.
  const std::uint32_t status = outcome ? sequence_status(*outcome) : unsigned{NFS4ERR_DELAY};
  const bool was_seen = status == NFS4ERR_RETRY_UNCACHED_REP || status == NFS4ERR_SEQ_FALSE_RETRY;
  if (status == NFS4_OK || was_seen) ++back.sequence;
  if (status == NFS4ERR_SEQ_MISORDERED) back.has_fault = true;
  const bool is_repeated =
      was_seen ? !back.was_seen : !outcome && outcome.error().kind == ErrorKind::kDisconnected;
  back.was_seen = was_seen;
  if (is_repeated) transport::had_memory([&] { session.client->notices.push_front(notice); });
  send_notices(*session.client);
}

}  // namespace rdmarpc::nfs::v4
