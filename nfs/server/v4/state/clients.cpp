// Who the clients are (RFC 5661, 18.35), and which of them may reclaim.
#include <fmt/format.h>

#include "nfs/server/v4/state/state.h"
#include "proto/text.h"

namespace rdmarpc::nfs::v4 {

void State::refuse_at_limit(const ClientState* client, std::string_view what, std::uint64_t limit,
                            std::string_view key) const {
  log_(LogLevel::kWarning,
       fmt::format("refused {}{}: the limit of {} is reached{}", what,
                   client != nullptr ? " of " + client->identity.address.text() : "", limit,
                   key.empty() ? "" : fmt::format(" (see '{}')", key)));
  throw LimitReached();
}

EXCHANGE_ID4resok State::exchange_id(ClientIdentity identity, bool is_update) {
  Change change(*this);
  claim_record();
  const auto found = by_owner_.find({digest_of(identity.owner), true});
  ClientState* client = found != by_owner_.end() ? found->second : nullptr;
  if (is_update) {
    if (client == nullptr) throw Refusal(NFS4ERR_NOENT);
    require(client->identity.verifier == identity.verifier, NFS4ERR_NOT_SAME);
    require(client->identity.principal == identity.principal, NFS4ERR_PERM);
  } else if (client != nullptr && client->identity.principal != identity.principal) {
    require(!client->has_lease || (client->sessions.empty() && client->opens.empty()),
            NFS4ERR_CLID_INUSE);
    remove_client(*std::exchange(client, nullptr), change.remains);
  }
  // A client that has restarted keeps its old state until it confirms the new.
  if (client == nullptr || client->identity.verifier != identity.verifier)
    client = &add_client(std::move(identity), change.remains);
  return {
      .clientid = client->id,
      .sequenceid = client->next_sequence,
      .flags = EXCHGID4_FLAG_USE_NON_PNFS | (client->is_confirmed ? EXCHGID4_FLAG_CONFIRMED_R : 0),
      .state_protect = SP4_NONE,
      .minor_id = 0,
      .major_id = as_opaque(major_id_),
      .server_scope = as_opaque(scope_),
      .impl_id = {}};
}

ClientState& State::add_client(ClientIdentity identity, Remains& remains) {
  const Digest digest = digest_of(identity.owner);
  if (const auto earlier = by_owner_.find({digest, false}); earlier != by_owner_.end())
    remove_client(*earlier->second, remains);
  while (clients_.size() >= limits_.clients) {
    const auto spare = std::ranges::find_if(clients_, [](const auto& each) {
      return !each.second->has_lease || !each.second->is_confirmed;
    });
    if (spare == clients_.end())
      refuse_at_limit(nullptr, "a client at " + identity.address.text(), limits_.clients,
                      "limits.clients");
    remove_client(*spare->second, remains);
  }
  const std::uint64_t id = std::uint64_t{boot_} << 32 | ++last_client_;
  const auto client = std::make_shared<ClientState>(ClientState{
      .id = id, .identity = std::move(identity), .digest = digest, .renewed = Clock::now()});
  clients_.emplace(id, client);
  by_owner_[{digest, false}] = client.get();
  keeper_has_work_.notify_one();
  return *client;
}

void State::confirm(ClientState& client, Remains& remains) {
  if (const auto found = by_owner_.find({client.digest, true}); found != by_owner_.end()) {
    ClientState& earlier = *found->second;
    if (earlier.has_lease && earlier.identity.address != client.identity.address) {
      log_(LogLevel::kWarning,
           fmt::format(
               "the client {} was at {}, and has started anew at {}. If those are two hosts, "
               "they take each other's locks: give them different names",
               in_quotes(client.identity.owner), earlier.identity.address.text(),
               client.identity.address.text()));
    }
    remove_client(earlier, remains);
  }
  by_owner_[{client.digest, true}] = &client;
  by_owner_.erase({client.digest, false});
  client.is_confirmed = true;
}

void State::remove_client(ClientState& client, Remains& remains) {
  if (client.is_confirmed) unrecord(client, !client.opens.empty());
  while (!client.opens.empty()) remove_open(client.opens.begin()->second, remains);
  while (!client.sessions.empty()) remove_session(*client.sessions.back());
  client.is_gone = true;
  by_owner_.erase({client.digest, client.is_confirmed});
  clients_.erase(std::uint64_t{client.id});  // This may destroy it.
}

void State::destroy_client(std::uint64_t id) {
  Change change(*this);
  const auto found = clients_.find(id);
  require(found != clients_.end(), NFS4ERR_STALE_CLIENTID);
  ClientState& client = *found->second;
  require(client.sessions.empty() && client.opens.empty(), NFS4ERR_CLIENTID_BUSY);
  remove_client(client, change.remains);
}

bool State::expire(std::uint32_t short_id) {
  Change change(*this);
  const auto found = clients_.find(std::uint64_t{boot_} << 32 | short_id);
  if (found == clients_.end() || !found->second->is_confirmed) return false;
  ClientState& client = *found->second;
  log_(LogLevel::kInfo,
       fmt::format("expired the client {} at {}, on request", in_quotes(client.identity.owner),
                   client.identity.address.text()));
  remove_client(client, change.remains);
  return true;
}

void State::record(ClientState& client) {
  if (client.recorded_at != 0 || !client.revoked.empty()) return;
  recorded_.insert(client.digest);
  client.recorded_at = ++record_version_;
}

void State::unrecord(ClientState& client, bool has_lost_state) {
  if (std::exchange(client.recorded_at, 0) == 0) return;
  recorded_.erase(client.digest);
  ++record_version_;
  if (has_lost_state) loss_version_ = record_version_;
  // Once it has lost what it has reclaimed, it must not reclaim that again.
  if (awaited_.erase(client.digest) > 0 && awaited_.empty()) end_grace();
}

void State::check_grace(const ClientState& client, bool is_reclaim) {
  require(!client.is_gone, NFS4ERR_BADSESSION);
  if (!is_reclaim) return require(awaited_.empty() && client.has_completed_reclaim, NFS4ERR_GRACE);
  require(awaited_.contains(client.digest) && !client.has_completed_reclaim, NFS4ERR_NO_GRACE);
  // A client that has much to reclaim is not cut off in the middle.
  constexpr std::chrono::seconds kPatience{2};
  grace_end_ = std::clamp(Clock::now() + kPatience, grace_end_, latest_grace_end_);
}

void State::complete_reclaim(ClientState& client) {
  const Change change(*this);
  require(!std::exchange(client.has_completed_reclaim, true), NFS4ERR_COMPLETE_ALREADY);
  if (awaited_.erase(client.digest) == 0) return;
  loss_version_ = ++record_version_;  // What it has not reclaimed.
  if (awaited_.empty()) end_grace();
}

}  // namespace rdmarpc::nfs::v4
