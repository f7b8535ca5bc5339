// Byte-range locks (RFC 5661, 9). The table here decides among clients, and knows their owners. The
// storage has the same locks, and decides between those and everyone else's.
#include "nfs/protocol/nfs4_status.h"
#include "nfs/server/v4/state/state.h"
#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::v4 {
namespace {

LockState* find_owner(const FileState& file, const ClientState& client, std::string_view owner) {
  const auto found = std::ranges::find_if(file.locks, [&](const LockState* held) {
    return held->client == &client && held->owner == owner;
  });
  return found != file.locks.end() ? *found : nullptr;
}

/// Returns the lock that is in the way, if any.
std::optional<RangeLock> set_in_storage(LockOwner* owner, const RangeLock& lock) {
  std::optional<RangeLock> conflict;
  const int error = owner != nullptr ? owner->set(lock, conflict) : 0;
  require(error == 0, status_of_errno(error));
  return conflict;
}

}  // namespace

std::optional<Denial> State::find_conflict(const FileState& file, const ClientState& client,
                                           std::string_view owner, const RangeLock& lock) {
  for (const LockState* const held : file.locks) {
    if (held->client == &client && held->owner == owner) continue;
    if (const std::optional<RangeLock> met = held->ranges.conflict_with(lock))
      return Denial{*met, held->client->id, held->owner};
  }
  return std::nullopt;
}

State::Locker State::find_locker(const Claim& claim, const LockWish& wish) const {
  if (!wish.new_owner) {
    LockState& held = find_state(claim.client.locks, claim);
    return {*held.open, &held, held.owner};
  }
  OpenState& open = find_state(claim.client.opens, claim);
  return {open, find_owner(*open.file, claim.client, *wish.new_owner), *wish.new_owner};
}

std::shared_ptr<FileState> State::file_for_lock(const Claim& claim, const LockWish& wish) {
  const std::scoped_lock lock(mutex_);
  return find_locker(claim, wish).open.file;
}

void State::count_locks(ClientState& client, std::int64_t change) {
  client.lock_count += static_cast<std::uint64_t>(change);
  lock_count_ += static_cast<std::uint64_t>(change);
}

bool State::has_room_for_locks(const ClientState& client, std::size_t more) const {
  return lock_count_ + more <= limits_.locks && client.lock_count + more <= limits_.locks / 2;
}

void State::check_room_for_ranges(const ClientState& client, const LockState* held,
                                  const Ranges& ranges) const {
  const std::size_t before = held != nullptr ? 1 + held->ranges.all().size() : 0;
  const std::size_t after = 1 + ranges.all().size();
  if (after <= before || has_room_for_locks(client, after - before)) return;
  const bool is_own_limit = client.lock_count + after - before > limits_.locks / 2;
  refuse_at_limit(&client, "a lock", limits_.locks / (is_own_limit ? 2 : 1), "limits.locks");
}

std::variant<State::LockPlan, Denial> State::plan_lock(const Claim& claim, const LockWish& wish) {
  const std::scoped_lock lock(mutex_);
  check_grace(claim.client, wish.is_reclaim);
  const Locker locker = find_locker(claim, wish);
  const unsigned needed = wish.lock.type == LockType::kWrite ? OPEN4_SHARE_WRITE : OPEN4_SHARE_READ;
  const unsigned access = wish.new_owner ? locker.open.access : locker.held->access();
  require((access & needed) != 0, NFS4ERR_OPENMODE);
  if (std::optional<Denial> denial =
          find_conflict(*locker.open.file, claim.client, locker.owner, wish.lock)) {
    if (wish.waits) add_waiter(locker, wish.lock);
    return std::move(*denial);
  }
  LockPlan plan{.writes = (access & OPEN4_SHARE_WRITE) != 0};
  if (const LockState* const held = locker.held) {
    plan.before = held->ranges;
    plan.needs_owner = !held->writes && needed == OPEN4_SHARE_WRITE;
    if (!plan.needs_owner) {
      plan.in_storage = held->in_storage;
      plan.writes = held->writes;
    }
  }
  plan.after = plan.before.with(wish.lock);
  check_room_for_ranges(claim.client, locker.held, plan.after);
  return plan;
}

std::variant<stateid4, Denial> State::lock(const Claim& claim, const LockWish& wish,
                                           const MakeLockOwner& make_owner) {
  const std::shared_ptr<FileState> file = file_for_lock(claim, wish);
  const std::scoped_lock turn(file->turn);
  std::variant<LockPlan, Denial> planned = plan_lock(claim, wish);
  if (auto* const denial = std::get_if<Denial>(&planned)) return std::move(*denial);
  auto& plan = std::get<LockPlan>(planned);
  if (plan.needs_owner) {
    plan.in_storage = make_owner(plan.writes);
    // An owner that could only read has only read locks, which its successor can share with it.
    for (const RangeLock& old : plan.before.all())
      require(!set_in_storage(plan.in_storage.get(), old), NFS4ERR_DELAY);
    std::shared_ptr<LockOwner> replaced;
    const std::scoped_lock lock(mutex_);
    if (LockState* const held = find_locker(claim, wish).held) {
      replaced = std::exchange(held->in_storage, plan.in_storage);
      held->writes = plan.writes;
    }
  }
  const std::optional<RangeLock> conflict = set_in_storage(plan.in_storage.get(), wish.lock);

  const Change change(*this, &claim.client);
  const Locker locker = find_locker(claim, wish);
  if (!conflict) return grant(locker, plan);
  if (wish.waits) {
    add_waiter(locker, wish.lock);
    locked_locally_.insert(file);
  }
  return Denial{*conflict};
}

stateid4 State::grant(const Locker& locker, LockPlan& plan) {
  ClientState& client = *locker.open.client;
  FileState& file = *locker.open.file;
  LockState* held = locker.held;
  if (held == nullptr) {
    // What allocates comes first.
    const std::uint64_t number = ++last_state_;
    std::map<std::uint64_t, LockState> added;
    held = &(added[number] = {{number, 0, &client, locker.open.file, std::string(locker.owner)},
                              &locker.open,
                              {},
                              plan.in_storage,
                              plan.writes});
    file.locks.push_back(held);
    client.locks.merge(added);
    count_locks(client, 1);
  } else if (held->open != &locker.open &&
             std::ranges::count(held->other_opens, &locker.open) == 0) {
    held->other_opens.push_back(&locker.open);
  }
  count_locks(client, std::ssize(plan.after.all()) - std::ssize(held->ranges.all()));
  held->ranges = std::move(plan.after);
  const stateid4 id = next_id_of(*held);
  transport::had_memory([&] {
    record(client);
    if (!plan.before.all().empty()) wake_waiters(file);  // A part may now be free, or only read.
  });
  return id;
}

stateid4 State::unlock(const Claim& claim, const RangeLock& range) {
  const LockWish wish{range};
  const std::shared_ptr<FileState> file = file_for_lock(claim, wish);
  const std::scoped_lock turn(file->turn);
  LockPlan plan;
  {
    const std::scoped_lock lock(mutex_);
    const LockState& held = find_state(claim.client.locks, claim);
    plan = {held.ranges, held.ranges.with(range), held.in_storage};
    check_room_for_ranges(claim.client, &held, plan.after);
  }
  set_in_storage(plan.in_storage.get(), range);
  const Change change(*this);
  return grant(find_locker(claim, wish), plan);
}

std::optional<Denial> State::test_lock(const Claim& claim, std::string_view owner,
                                       const RangeLock& lock, const MakeLockOwner& make_owner) {
  std::shared_ptr<FileState> file;  // It keeps the file system for as long as the owner needs that.
  std::shared_ptr<LockOwner> in_storage;
  std::unique_lock<std::mutex> turn;
  {
    const std::scoped_lock held_mutex(mutex_);
    require(awaited_.empty(), NFS4ERR_GRACE);
    if (const auto found = files_.find(claim.handle); found != files_.end()) file = found->second;
  }
  if (file) {
    turn = std::unique_lock(file->turn);
    const std::scoped_lock held_mutex(mutex_);
    if (std::optional<Denial> denial = find_conflict(*file, claim.client, owner, lock))
      return denial;
    if (const LockState* const held = find_owner(*file, claim.client, owner))
      in_storage = held->in_storage;
  }
  if (!in_storage) in_storage = make_owner(false);
  std::optional<RangeLock> conflict;
  const int error = in_storage ? in_storage->test(lock, conflict) : 0;
  require(error == 0, status_of_errno(error));
  return conflict ? std::optional(Denial{*conflict}) : std::nullopt;
}

void State::remove_lock(LockState& held, Remains& remains) {
  ClientState& client = *held.client;
  count_locks(client, -1 - std::ssize(held.ranges.all()));
  std::erase(held.file->locks, &held);
  remains.locks.insert(client.locks.extract(held.number));
}

}  // namespace rdmarpc::nfs::v4
