// Byte-range locks, and the stateids of locks and opens.
#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

RangeLock lock_of(nfs_lock_type4 type, std::uint64_t offset, std::uint64_t length) {
  const bool is_to_end = length == UINT64_MAX;
  require(length > 0 && (is_to_end || length <= UINT64_MAX - offset), NFS4ERR_INVAL);
  return {offset, is_to_end ? UINT64_MAX : offset + length - 1,
          type == READ_LT || type == READW_LT ? LockType::kRead : LockType::kWrite};
}

nfsstat4 put_denial(Context& context, const Denial& denial) {
  const RangeLock& lock = denial.lock;
  LOCK4denied results{lock.first,
                      lock.last == UINT64_MAX ? UINT64_MAX : lock.last - lock.first + 1,
                      lock.type == LockType::kRead ? READ_LT : WRITE_LT,
                      {denial.clientid, as_opaque(denial.owner)}};
  coders::code_LOCK4denied(context.out(), results);
  return NFS4ERR_DENIED;
}

MakeLockOwner lock_owners_of(Context& context) {
  return [&context, &files = context.files(NFS4ERR_ISDIR)](bool writes) {
    std::unique_ptr<LockOwner> made;
    context.check_on_data(files.make_lock_owner(context, context.current().id, writes, made));
    return made;
  };
}

nfsstat4 serve_lock(Context& context, const LOCK4args& args) {
  const auto& locker = args.locker.locker4_u;
  const bool is_new = args.locker.new_lock_owner != 0;
  LockWish wish{.lock = lock_of(args.locktype, args.offset, args.length),
                .waits = args.locktype == READW_LT || args.locktype == WRITEW_LT,
                .is_reclaim = args.reclaim != 0};
  if (is_new) wish.new_owner = text_of(bytes_of(locker.open_owner.lock_owner.owner));
  const std::variant<stateid4, Denial> outcome = context.state().lock(
      context.claim(is_new ? locker.open_owner.open_stateid : locker.lock_owner.lock_stateid), wish,
      lock_owners_of(context));
  if (const auto* const granted = std::get_if<stateid4>(&outcome))
    return context.put_stateid(*granted);
  require(!wish.is_reclaim, NFS4ERR_RECLAIM_CONFLICT);
  return put_denial(context, std::get<Denial>(outcome));
}

nfsstat4 serve_lockt(Context& context, const LOCKT4args& args) {
  Context::require_regular(context.attributes_if_any_of(R_OK | W_OK));
  const std::optional<Denial> denial = context.state().test_lock(
      context.claim(kInvalidStateid), text_of(bytes_of(args.owner.owner)),
      lock_of(args.locktype, args.offset, args.length), lock_owners_of(context));
  return denial ? put_denial(context, *denial) : NFS4_OK;
}

nfsstat4 serve_locku(Context& context, const LOCKU4args& args) {
  context.files(NFS4ERR_ISDIR);  // The storage is asked, so this needs a place in its share.
  RangeLock range = lock_of(args.locktype, args.offset, args.length);
  range.type = LockType::kNone;
  return context.put_stateid(context.state().unlock(context.claim(args.stateid), range));
}

nfsstat4 serve_free_stateid(Context& context, const stateid4& id) {
  context.state().free(context.client(), context.resolve(id));
  return NFS4_OK;
}

nfsstat4 serve_test_stateid(Context& context, const TEST_STATEID4args& ids) {
  std::vector<nfsstat4> statuses;
  for (const stateid4& id : std::span(ids.TEST_STATEID4args_val, ids.TEST_STATEID4args_len))
    statuses.push_back(context.state().test(context.client(), id));
  TEST_STATEID4resok results{ids.TEST_STATEID4args_len, statuses.data()};
  coders::code_TEST_STATEID4resok(context.out(), results);
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> locking_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_LOCK, "lock", with<serve_lock, &Arms::lock>, Effect::kChanges},
      {OP_LOCKT, "lockt", with<serve_lockt, &Arms::lockt>},
      {OP_LOCKU, "locku", with<serve_locku, &Arms::locku>, Effect::kChanges},
      {OP_FREE_STATEID, "free_stateid", with<serve_free_stateid, &Arms::stateid>, Effect::kChanges},
      {OP_TEST_STATEID, "test_stateid", with<serve_test_stateid, &Arms::stateids>},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
