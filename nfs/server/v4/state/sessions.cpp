// Sessions and their slots (RFC 5661, 2.10).
#include <sodium.h>

#include "nfs/server/both_versions.h"
#include "nfs/server/v4/state/state.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr std::size_t kMostSessionsOfClient = 16;
constexpr std::size_t kMostBoundConnections = 64;
/// Of a call or a reply: the largest READ or WRITE, and the operations around it.
constexpr unsigned kMostMessageBytes = server::kMaxTransfer + 8192;
constexpr unsigned kMostSavedBytes = 2048;
/// What a lone SEQUENCE takes.
constexpr unsigned kLeastCallBytes = 88;
constexpr unsigned kLeastReplyBytes = 80;
/// A new session gets at most this part of the memory that is left for slots, but always a few.
constexpr std::uint64_t kPartOfMemory = 64;
constexpr std::uint64_t kLeastSlots = 2;

std::uint64_t bytes_of_slot(const channel_attrs4& fore) {
  return sizeof(Slot) + fore.maxresponsesize_cached;
}

void require_usable(const channel_attrs4& channel) {
  require(channel.maxrequestsize >= kLeastCallBytes && channel.maxresponsesize >= kLeastReplyBytes,
          NFS4ERR_TOOSMALL);
}

/// Without SP4_MACH_CRED, a connection is bound by being used.
void note_connection(Session& session, std::uint64_t connection) {
  std::vector<std::uint64_t>& bound = session.connections;
  if (std::ranges::find(bound, connection) != bound.end()) return;
  if (bound.size() == kMostBoundConnections) bound.erase(bound.begin());
  bound.push_back(connection);
}

}  // namespace

channel_attrs4 State::agree_on(const channel_attrs4& asked) const {
  require(asked.maxrequests > 0 && asked.maxoperations > 0, NFS4ERR_TOOSMALL);
  channel_attrs4 agreed{
      .headerpadsize = 0,
      .maxrequestsize = std::min(asked.maxrequestsize, kMostMessageBytes),
      .maxresponsesize = std::min(asked.maxresponsesize, kMostMessageBytes),
      .maxresponsesize_cached = std::min(asked.maxresponsesize_cached, kMostSavedBytes),
      .maxoperations = std::min(asked.maxoperations, kMostOperations),
      .maxrequests = std::min(asked.maxrequests, limits_.credits),
      .rdma_ird = {}};
  const std::uint64_t budget = limits_.memory_bytes / 8;
  const std::uint64_t affordable =
      (budget - std::min(budget, slot_bytes_)) / kPartOfMemory / bytes_of_slot(agreed);
  agreed.maxrequests = static_cast<unsigned>(
      std::min<std::uint64_t>(agreed.maxrequests, std::max(affordable, kLeastSlots)));
  return agreed;
}

CREATE_SESSION4resok State::create_session(const CREATE_SESSION4args& args, Principal principal,
                                           std::uint64_t connection, Backchannel back) {
  require((args.flags & ~unsigned{CREATE_SESSION4_FLAGS}) == 0, NFS4ERR_INVAL);
  Change change(*this);
  const auto found = clients_.find(args.clientid);
  require(found != clients_.end(), NFS4ERR_STALE_CLIENTID);
  ClientState& client = *found->second;
  require(client.is_confirmed || client.identity.principal == principal, NFS4ERR_CLID_INUSE);
  if (client.last_created && args.sequence == client.last_created->sequence)
    return *client.last_created;
  require(args.sequence == client.next_sequence, NFS4ERR_SEQ_MISORDERED);
  require_usable(args.fore);
  require_usable(args.back);
  if (client.sessions.size() >= kMostSessionsOfClient)
    refuse_at_limit(&client, "a session", kMostSessionsOfClient, {});

  const auto session = std::make_shared<Session>();
  session->id.clientid = client.id;
  do {
    randombytes_buf(&session->id.secret, sizeof session->id.secret);
  } while (sessions_.contains(session->id.secret));
  session->client = found->second;
  session->fore = agree_on(args.fore);
  session->slots.resize(session->fore.maxrequests);
  session->connections = {connection};
  session->back = std::move(back);
  if (args.back.maxrequests == 0 || args.back.maxoperations < 2) session->back.target.reset();
  CREATE_SESSION4resok results{session->id, args.sequence, 0, session->fore, args.back};
  results.back.headerpadsize = 0;
  results.back.rdma_ird = {};
  if (session->back.caller) results.flags = CREATE_SESSION4_FLAG_CONN_BACK_CHAN;

  if (!client.is_confirmed) confirm(client, change.remains);
  client.sessions.reserve(client.sessions.size() + 1);
  sessions_.emplace(session->id.secret, session);
  client.sessions.push_back(session.get());
  slot_bytes_ += session->slots.size() * bytes_of_slot(session->fore);
  ++client.next_sequence;
  client.renewed = Clock::now();
  client.has_lease = true;
  client.last_created = results;
  return results;
}

std::shared_ptr<Session> State::find_session(const sessionid4& id) const {
  const auto found = sessions_.find(id.secret);
  require(found != sessions_.end() && found->second->id.clientid == id.clientid,
          NFS4ERR_BADSESSION);
  return found->second;
}

void State::remove_session(Session& session) {
  slot_bytes_ -= session.slots.size() * bytes_of_slot(session.fore);
  std::erase(session.client->sessions, &session);
  sessions_.erase(std::uint64_t{session.id.secret});  // This may destroy it.
}

void State::destroy_session(const sessionid4& id, std::uint64_t connection) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Session> session = find_session(id);
  require(std::ranges::count(session->connections, connection) > 0,
          NFS4ERR_CONN_NOT_BOUND_TO_SESSION);
  remove_session(*session);
}

void State::bind(const sessionid4& id, std::uint64_t connection, std::optional<Caller> way_back) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Session> session = find_session(id);
  note_connection(*session, connection);
  if (!way_back) return;
  session->back.caller = std::move(way_back);
  send_notices(*session->client);
}

SEQUENCE4resok State::renew(Session& session, const SEQUENCE4args& args) const {
  ClientState& client = *session.client;
  client.renewed = Clock::now();
  client.has_lease = true;
  unsigned flags = 0;
  if (!client.revoked.empty()) {
    flags |= SEQ4_STATUS_EXPIRED_SOME_STATE_REVOKED;
    if (!client.told_of_revoked) client.told_of_revoked = client.renewed;
  }
  if (session.back.has_fault) flags |= SEQ4_STATUS_BACKCHANNEL_FAULT;
  if (session.back.caller && !session.back.is_up()) {
    const bool has_other = std::ranges::any_of(
        client.sessions, [](const Session* each) { return each->back.is_up(); });
    flags |= SEQ4_STATUS_CB_PATH_DOWN_SESSION | (has_other ? 0U : SEQ4_STATUS_CB_PATH_DOWN);
  }
  const unsigned slots = session.fore.maxrequests;
  return {session.id,
          args.sequenceid,
          args.slotid,
          slots - 1,
          std::clamp(limits_.credits, 1U, slots) - 1,
          flags};
}

State::Sequenced State::sequence(const SequenceCall& call,
                                 const std::function<Slot::Retry()>& make_retry) {
  const SEQUENCE4args& args = call.args;
  Slot::Retry replaced;  // It answers when it is destroyed, so that is after the lock has gone.
  const std::scoped_lock lock(mutex_);
  Sequenced taken{.session = find_session(args.sessionid), .saved = {}};
  Session& session = *taken.session;
  const channel_attrs4& fore = session.fore;
  require(args.slotid < session.slots.size(), NFS4ERR_BADSLOT);
  require(call.operations <= fore.maxoperations, NFS4ERR_TOO_MANY_OPS);
  require(call.call_bytes <= fore.maxrequestsize, NFS4ERR_REQ_TOO_BIG);
  Slot& slot = session.slots[args.slotid];
  const bool is_retry = slot.has_been_used && args.sequenceid == slot.sequence;
  require(is_retry || (args.sequenceid == slot.sequence + 1 && !slot.is_running),
          NFS4ERR_SEQ_MISORDERED);
  require(!is_retry || call.fingerprint == slot.fingerprint, NFS4ERR_SEQ_FALSE_RETRY);
  note_connection(session, call.connection);
  taken.results = renew(session, args);

  if (is_retry && slot.is_running) {
    // NFS4ERR_DELAY would do too, but Linux then waits for 15 seconds.
    replaced = std::exchange(slot.retry, make_retry());
    taken.arrival = Arrival::kWaitsForOriginal;
  } else if (is_retry) {
    taken.saved = slot.results;
    taken.arrival = Arrival::kRetry;
  } else {
    require(call.least_reply_bytes <= fore.maxresponsesize, NFS4ERR_REP_TOO_BIG);
    if (args.cachethis != 0) {
      require(call.least_reply_bytes <= fore.maxresponsesize_cached, NFS4ERR_REP_TOO_BIG_TO_CACHE);
      slot.results.bytes.reserve(fore.maxresponsesize_cached);  // So that saving cannot fail.
    }
    slot.sequence = args.sequenceid;
    slot.fingerprint = call.fingerprint;
    slot.has_been_used = slot.is_running = true;
    ++session.client->running_calls;
  }
  return taken;
}

Slot::Retry State::release(Session& session, Slot& slot) {
  const std::scoped_lock lock(mutex_);
  slot.is_running = false;
  --session.client->running_calls;
  session.client->renewed = Clock::now();
  return std::move(slot.retry);
}

std::optional<SEQUENCE4resok> State::pass_over(const SEQUENCE4args& args) try {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Session> session = find_session(args.sessionid);
  if (args.slotid >= session->slots.size()) return std::nullopt;
  Slot& slot = session->slots[args.slotid];
  if (slot.is_running || args.sequenceid != slot.sequence + 1) return std::nullopt;
  // Its whole is not known, so a retry counts as false. The client then sends it anew.
  slot.sequence = args.sequenceid;
  slot.has_been_used = true;
  slot.fingerprint = 0;
  slot.results.bytes.clear();
  return renew(*session, args);
} catch (const Refusal&) {
  return std::nullopt;
}

}  // namespace rdmarpc::nfs::v4
