#pragma once

#include <condition_variable>
#include <future>
#include <thread>
#include <unordered_map>
#include <variant>

#include "nfs/server/v4/state/records.h"

namespace rdmarpc::nfs::v4 {

/// A stateid, as a client has given it for a file.
struct Claim {
  ClientState& client;
  std::string_view handle;
  stateid4 id;
};

struct OpenWish {
  std::string_view handle{};
  std::string_view owner;
  unsigned access = 0;
  unsigned deny = 0;
  bool is_reclaim = false;
};

struct LockWish {
  RangeLock lock;
  bool waits = false;
  bool is_reclaim = false;
  std::optional<std::string_view> new_owner{};  ///< With it, the claim is of an open.
};

/// A lock that is in the way. One that no client of ours holds has no owner.
struct Denial {
  RangeLock lock;
  std::uint64_t clientid = 0;
  std::string owner{};
};

/// As FileSystem::make_lock_owner(). It throws Refusal.
using MakeLockOwner = std::function<std::unique_ptr<LockOwner>(bool writes)>;

/// How many of the listeners, or of the exports, can be used.
enum class Availability : std::uint8_t { kNone, kPartial, kWhole };

enum class Arrival : std::uint8_t { kNew, kRetry, kWaitsForOriginal };

/// All clients of version 4, with their sessions, opens and locks. For any thread; its functions
/// throw Refusal.
///
/// One mutex guards it, and is never held while a disk is asked, so a loop may take it. Those
/// functions that change opens, locks or clients can wait for a disk after that.
class State : public std::enable_shared_from_this<State> {
 public:
  struct SequenceCall {
    const SEQUENCE4args& args;
    std::uint64_t connection = 0;
    std::uint32_t operations = 0;
    std::size_t call_bytes = 0;
    std::size_t least_reply_bytes = 0;
    std::size_t fingerprint = 0;  ///< A retry must have its original's.
  };
  struct Sequenced {
    Arrival arrival = Arrival::kNew;
    std::shared_ptr<Session> session;
    SEQUENCE4resok results{};
    SavedResults saved;  ///< For a retry.
  };

  /// Throws std::runtime_error.
  State(const HandleKey& key, const ServiceOptions& options,
        std::shared_ptr<const server::CurrentExports> exports, server::Log log);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  [[nodiscard]] std::chrono::seconds lease() const { return lease_; }
  void set_limits(const ServiceLimits& limits);
  void set_listeners(std::span<const ListenerStatus> listeners);

  // clients.cpp
  EXCHANGE_ID4resok exchange_id(ClientIdentity identity, bool is_update);
  void destroy_client(std::uint64_t id);
  void complete_reclaim(ClientState& client);
  bool expire(std::uint32_t short_id);

  // sessions.cpp
  CREATE_SESSION4resok create_session(const CREATE_SESSION4args& args, Principal principal,
                                      std::uint64_t connection, Backchannel back);
  void destroy_session(const sessionid4& id, std::uint64_t connection);
  void bind(const sessionid4& id, std::uint64_t connection, std::optional<Caller> way_back);
  /// A new call has its slot until release(). `make_retry` is asked if it must wait for its
  /// original.
  Sequenced sequence(const SequenceCall& call, const std::function<Slot::Retry()>& make_retry);
  /// Returns the retry that has waited, if any.
  Slot::Retry release(Session& session, Slot& slot);
  /// For a new call that will not run: its slot moves on. Nothing, and no change, for any other.
  std::optional<SEQUENCE4resok> pass_over(const SEQUENCE4args& args);

  // callbacks.cpp
  void set_callback_target(Session& session, CallbackTarget target);

  // opens.cpp. The first two let an OPEN fail before it creates or truncates a file.
  void check_may_open(const ClientState& client, bool is_reclaim);
  void check_shares(const OpenWish& wish);
  /// It takes `hold` if the file was not open.
  stateid4 open(ClientState& client, const OpenWish& wish, const server::ServedExport& share,
                const FileId& id, std::unique_ptr<Hold>& hold);
  stateid4 downgrade(const Claim& claim, unsigned access, unsigned deny);
  void close(const Claim& claim);
  /// For reading or writing. `access` is one OPEN4_SHARE bit.
  void check_use(const Claim& claim, unsigned access);
  nfsstat4 test(const ClientState& client, const stateid4& id);
  void free(ClientState& client, const stateid4& id);

  // locks.cpp
  std::variant<stateid4, Denial> lock(const Claim& claim, const LockWish& wish,
                                      const MakeLockOwner& make_owner);
  /// The claim's stateid does not count.
  std::optional<Denial> test_lock(const Claim& claim, std::string_view owner, const RangeLock& lock,
                                  const MakeLockOwner& make_owner);
  stateid4 unlock(const Claim& claim, const RangeLock& range);

  // report.cpp
  [[nodiscard]] StateStatus report() const;

 private:
  /// Holds the mutex for a change. At its end it waits until the record on the disk lacks all who
  /// have lost their state, and has `gainer`. Only then does it let go of what has ended.
  class Change {
   public:
    explicit Change(State& state, const ClientState* gainer = nullptr)
        : state_(state), gainer_(gainer), lock_(state.mutex_) {}
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change();

    Remains remains;

   private:
    State& state_;
    const ClientState* gainer_;
    std::unique_lock<std::mutex> lock_;
  };
  /// The open and the lock state, if there is one yet, that a LOCK is for.
  struct Locker {
    OpenState& open;
    LockState* held;
    std::string_view owner;
  };
  /// What an owner is to hold, once the storage agrees.
  struct LockPlan {
    Ranges before{};
    Ranges after{};
    std::shared_ptr<LockOwner> in_storage{};
    bool writes = false;
    bool needs_owner = true;  ///< A new one, in the storage.
  };

  // These need the mutex.
  [[noreturn]] void refuse_at_limit(const ClientState* client, std::string_view what,
                                    std::uint64_t limit, std::string_view key) const;
  ClientState& add_client(ClientIdentity identity, Remains& remains);
  void confirm(ClientState& client, Remains& remains);
  void remove_client(ClientState& client, Remains& remains);
  /// These two say whether it may reclaim after a restart.
  void record(ClientState& client);
  void unrecord(ClientState& client, bool has_lost_state);
  void check_grace(const ClientState& client, bool is_reclaim);

  channel_attrs4 agree_on(const channel_attrs4& asked) const;
  std::shared_ptr<Session> find_session(const sessionid4& id) const;
  void remove_session(Session& session);
  SEQUENCE4resok renew(Session& session, const SEQUENCE4args& args) const;

  stateid4 next_id_of(OwnersState& state) const;
  [[nodiscard]] nfsstat4 judge(const ClientState& client, const stateid4& id) const;
  template <typename Kind>
  Kind& find_state(std::map<std::uint64_t, Kind>& states, const Claim& claim) const {
    require(judge(claim.client, claim.id) == NFS4_OK, judge(claim.client, claim.id));
    const auto found = states.find(claim.id.number);
    require(found != states.end() && found->second.file->handle == claim.handle,
            NFS4ERR_BAD_STATEID);
    return found->second;
  }
  void check_room_for_open(const ClientState& client, Remains& remains);
  /// Ends the silent clients that are in the way. False if another open is.
  bool clear_way(std::string_view handle, unsigned access, unsigned deny, Remains& remains);
  OpenState& add_open(ClientState& client, const std::shared_ptr<FileState>& file,
                      std::string_view owner);
  void remove_open(OpenState& open, Remains& remains);

  static std::optional<Denial> find_conflict(const FileState& file, const ClientState& client,
                                             std::string_view owner, const RangeLock& lock);
  Locker find_locker(const Claim& claim, const LockWish& wish) const;
  void count_locks(ClientState& client, std::int64_t change);
  [[nodiscard]] bool has_room_for_locks(const ClientState& client, std::size_t more) const;
  void check_room_for_ranges(const ClientState& client, const LockState* held,
                             const Ranges& ranges) const;
  stateid4 grant(const Locker& locker, LockPlan& plan);
  void remove_lock(LockState& held, Remains& remains);

  void add_waiter(const Locker& locker, const RangeLock& lock);
  void wake_waiters(FileState& file);
  void send_notices(ClientState& client);
  void end_callback(Session& session, const Notice& notice, const Result<Reply>& outcome);

  void claim_record();
  void look(Clock::time_point now, const server::Exports& exports, Remains& remains);
  void put_off_end_of_grace(Clock::duration elapsed, Availability meanwhile);
  void end_lease(ClientState& client, Remains& remains);
  void forget_revoked(ClientState& client);
  void end_grace();
  void forget_unexported(const server::Exports& exports, Remains& remains);
  void write_record(std::unique_lock<std::mutex>& lock);

  // These take it.
  std::shared_ptr<FileState> file_for_lock(const Claim& claim, const LockWish& wish);
  std::variant<LockPlan, Denial> plan_lock(const Claim& claim, const LockWish& wish);
  void keep(const std::stop_token& stop);
  void dispose(Remains remains);
  void dispose_later(Remains remains);

  // These never change.
  std::shared_ptr<const server::CurrentExports> exports_;
  server::Log log_;
  std::chrono::seconds lease_;
  ClientRecord record_;
  std::string scope_;
  std::string major_id_;
  std::uint32_t boot_;  ///< Random. It is a part of every id.

  mutable std::mutex mutex_;
  ServiceLimits limits_;
  Availability listeners_ = Availability::kWhole;
  std::uint32_t last_client_ = 0;
  std::uint64_t last_state_ = 0;
  std::map<std::uint64_t, std::shared_ptr<ClientState>> clients_;
  std::map<std::pair<Digest, bool>, ClientState*> by_owner_;  ///< And by whether it is confirmed.
  std::unordered_map<std::uint64_t, std::shared_ptr<Session>> sessions_;    ///< By their secrets.
  std::unordered_map<std::string_view, std::shared_ptr<FileState>> files_;  ///< By their handles.
  std::uint64_t slot_bytes_ = 0;
  std::uint64_t open_count_ = 0;
  std::uint64_t lock_count_ = 0;
  /// Those with a waiter for a lock that is not a client's. Nothing says when that ends.
  std::set<std::weak_ptr<FileState>, std::owner_less<>> locked_locally_;

  std::set<Digest> recorded_;
  std::set<Digest> awaited_;  ///< Of the last run. The grace period lasts while there are any.
  std::chrono::seconds earlier_lease_{};
  Clock::time_point grace_end_;
  Clock::time_point latest_grace_end_;
  std::uint64_t record_version_ = 0;
  std::uint64_t loss_version_ = 0;  ///< The last in which a client lost its state.
  std::uint64_t stored_version_ = 0;
  std::condition_variable is_stored_;

  // The keeper's own.
  std::weak_ptr<const server::Exports> seen_exports_;
  Clock::time_point last_look_;
  std::list<std::future<void>> disposals_;

  std::condition_variable_any keeper_has_work_;
  /// It ends leases and writes the record. A worker cannot write it, since that acts as its caller.
  std::jthread keeper_;
};

}  // namespace rdmarpc::nfs::v4
