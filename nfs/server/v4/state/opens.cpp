// Stateids (RFC 5661, 8.2), opens and share reservations (9.7).
#include "nfs/server/v4/state/state.h"

namespace rdmarpc::nfs::v4 {

stateid4 State::next_id_of(OwnersState& state) const {
  state.seqid = state.seqid == UINT32_MAX ? 1 : state.seqid + 1;
  return {state.seqid, boot_, state.number};
}

nfsstat4 State::judge(const ClientState& client, const stateid4& id) const {
  if (client.is_gone) return NFS4ERR_EXPIRED;
  if (id.boot != boot_) return NFS4ERR_BAD_STATEID;
  const OwnersState* state = nullptr;
  if (const auto open = client.opens.find(id.number); open != client.opens.end())
    state = &open->second;
  if (const auto held = client.locks.find(id.number); held != client.locks.end())
    state = &held->second;
  if (state == nullptr)
    return client.revoked.contains(id.number) ? NFS4ERR_EXPIRED : NFS4ERR_BAD_STATEID;
  if (id.seqid == 0 || id.seqid == state->seqid) return NFS4_OK;
  const bool is_older = static_cast<std::int32_t>(state->seqid - id.seqid) > 0;
  return is_older ? NFS4ERR_OLD_STATEID : NFS4ERR_BAD_STATEID;
}

nfsstat4 State::test(const ClientState& client, const stateid4& id) {
  const std::scoped_lock lock(mutex_);
  return judge(client, id);
}

void State::free(ClientState& client, const stateid4& id) {
  Change change(*this);
  if (id.boot == boot_ && client.revoked.erase(id.number) > 0) {
    if (client.revoked.empty()) forget_revoked(client);
    return;
  }
  require(judge(client, id) == NFS4_OK, judge(client, id));
  const auto held = client.locks.find(id.number);
  require(held != client.locks.end() && held->second.ranges.all().empty(), NFS4ERR_LOCKS_HELD);
  remove_lock(held->second, change.remains);
}

void State::check_room_for_open(const ClientState& client, Remains& remains) {
  const std::uint64_t half = (std::uint64_t{limits_.opens} + 1) / 2;
  if (client.opens.size() >= half) refuse_at_limit(&client, "an open", half, "limits.opens");
  while (open_count_ >= limits_.opens) {
    const auto silent =
        std::ranges::find_if(clients_, [](const auto& each) { return !each.second->has_lease; });
    if (silent == clients_.end())
      refuse_at_limit(&client, "an open", limits_.opens, "limits.opens");
    remove_client(*silent->second, remains);
  }
}

void State::check_may_open(const ClientState& client, bool is_reclaim) {
  Change change(*this);
  check_grace(client, is_reclaim);
  check_room_for_open(client, change.remains);
}

bool State::clear_way(std::string_view handle, unsigned access, unsigned deny, Remains& remains) {
  const auto found = files_.find(handle);
  if (found == files_.end()) return true;
  const std::shared_ptr<FileState> file = found->second;
  const auto is_in_way = [&](const OpenState* open) {
    return (open->deny & access) != 0 || (open->access & deny) != 0;
  };
  for (const OpenState* const open : file->opens) {
    if (is_in_way(open) && open->client->has_lease) return false;
  }
  for (auto silent = std::ranges::find_if(file->opens, is_in_way); silent != file->opens.end();
       silent = std::ranges::find_if(file->opens, is_in_way)) {
    remove_client(*(*silent)->client, remains);
  }
  return true;
}

void State::check_shares(const OpenWish& wish) {
  Change change(*this);
  require(clear_way(wish.handle, wish.access, wish.deny, change.remains), NFS4ERR_SHARE_DENIED);
}

stateid4 State::open(ClientState& client, const OpenWish& wish, const server::ServedExport& share,
                     const FileId& id, std::unique_ptr<Hold>& hold) {
  std::shared_ptr<FileState> file;  // If it is not kept, its hold ends after the lock has gone.
  Change change(*this, &client);
  check_grace(client, wish.is_reclaim);
  check_room_for_open(client, change.remains);
  require(clear_way(wish.handle, wish.access, wish.deny, change.remains),
          wish.is_reclaim ? NFS4ERR_RECLAIM_CONFLICT : NFS4ERR_SHARE_DENIED);
  record(client);

  if (const auto found = files_.find(wish.handle); found != files_.end()) {
    file = found->second;
  } else {
    file = std::make_shared<FileState>(std::string(wish.handle), share.path, id, share.files,
                                       std::move(hold));
  }
  const auto own = std::ranges::find_if(file->opens, [&](const OpenState* open) {
    return open->client == &client && open->owner == wish.owner;
  });
  OpenState& open = own != file->opens.end() ? **own : add_open(client, file, wish.owner);
  open.access |= wish.access;
  open.deny |= wish.deny;
  return next_id_of(open);
}

OpenState& State::add_open(ClientState& client, const std::shared_ptr<FileState>& file,
                           std::string_view owner) {
  // What allocates comes first.
  const std::uint64_t number = ++last_state_;
  std::map<std::uint64_t, OpenState> added;
  added[number] = {{number, 0, &client, file, std::string(owner)}};
  file->opens.push_back(&added.at(number));
  files_.emplace(file->handle, file);
  client.opens.merge(added);
  ++open_count_;
  return client.opens.at(number);
}

stateid4 State::downgrade(const Claim& claim, unsigned access, unsigned deny) {
  const std::scoped_lock lock(mutex_);
  OpenState& open = find_state(claim.client.opens, claim);
  require(access != 0 && (access & ~open.access) == 0 && (deny & ~open.deny) == 0, NFS4ERR_INVAL);
  open.access = access;
  open.deny = deny;
  return next_id_of(open);
}

void State::close(const Claim& claim) {
  Change change(*this);
  remove_open(find_state(claim.client.opens, claim), change.remains);
}

void State::remove_open(OpenState& open, Remains& remains) {
  FileState& file = *open.file;
  for (std::size_t index = file.locks.size(); index > 0; --index) {
    LockState& held = *file.locks[index - 1];
    if (held.open == &open && held.other_opens.empty()) {
      remove_lock(held, remains);
      continue;
    }
    if (held.open == &open) held.open = held.other_opens.back();
    std::erase_if(held.other_opens,
                  [&](const OpenState* other) { return other == &open || other == held.open; });
  }
  ClientState& client = *open.client;
  count_locks(client, -std::ssize(open.waiters));
  std::erase(file.opens, &open);
  if (file.opens.empty()) files_.erase(file.handle);
  remains.opens.insert(client.opens.extract(open.number));
  --open_count_;
}

void State::check_use(const Claim& claim, unsigned access) {
  std::unique_lock lock(mutex_);
  ClientState& client = claim.client;
  if (!is_anonymous(claim.id)) {
    const LockState* const held =
        client.locks.contains(claim.id.number) ? &find_state(client.locks, claim) : nullptr;
    const OpenState& open = held != nullptr ? *held->open : find_state(client.opens, claim);
    if (((held != nullptr ? held->access() : open.access) & access) != 0) return;
    // A client that writes part of a page must be able to read the rest, unless that is denied.
    require(access == OPEN4_SHARE_READ, NFS4ERR_OPENMODE);
    for (const OpenState* const other : open.file->opens)
      require(other == &open || (other->deny & access) == 0, NFS4ERR_LOCKED);
    return;
  }
  require(awaited_.empty(), NFS4ERR_GRACE);
  if (!files_.contains(claim.handle)) return;
  lock.unlock();
  Change change(*this);
  require(clear_way(claim.handle, access, 0, change.remains), NFS4ERR_LOCKED);
}

}  // namespace rdmarpc::nfs::v4
