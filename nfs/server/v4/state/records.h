// What the server knows of its clients. Unless a member says otherwise, State's mutex guards it.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "nfs/server/exports/exports.h"
#include "nfs/server/v4/results.h"
#include "nfs/server/v4/state/client_record.h"
#include "nfs/server/v4/state/ranges.h"

namespace rdmarpc::nfs::v4 {

using Clock = std::chrono::steady_clock;

struct ClientState;
struct LockState;
struct OpenState;
struct Session;

/// A file that some client has open.
struct FileState {
  // These never change.
  std::string handle;
  std::string export_path;
  FileId id;
  std::shared_ptr<FileSystem> files;
  std::unique_ptr<Hold> hold;

  std::vector<OpenState*> opens{};
  std::vector<LockState*> locks{};
  /// Held from a look at its locks until the storage has them too. It comes before State's mutex.
  std::mutex turn{};
};

/// An owner that is to be told when a lock may be free.
struct Waiter {
  std::string owner;
  RangeLock lock;
  Clock::time_point since;
};

/// What a stateid names: one owner's part in one file.
struct OwnersState {
  std::uint64_t number = 0;
  std::uint32_t seqid = 0;
  ClientState* client = nullptr;
  std::shared_ptr<FileState> file;
  std::string owner;
};

struct OpenState : OwnersState {
  unsigned access = 0;  ///< Both have OPEN4_SHARE bits.
  unsigned deny = 0;
  std::list<Waiter> waiters{};
};

struct LockState : OwnersState {
  OpenState* open = nullptr;
  Ranges ranges{};
  std::shared_ptr<LockOwner> in_storage{};  ///< Null if the storage has no locks.
  bool writes = false;                      ///< As that was made.
  std::vector<OpenState*> other_opens{};    ///< It was used through these too, and outlasts `open`.

  /// What any of those opens allows.
  [[nodiscard]] unsigned access() const {
    unsigned all = open->access;
    for (const OpenState* const other : other_opens) all |= other->access;
    return all;
  }
};

/// Opens and locks that have ended. Destroying them can wait for a disk, so it needs no mutex held.
struct Remains {
  std::map<std::uint64_t, OpenState> opens;
  std::map<std::uint64_t, LockState> locks;

  [[nodiscard]] bool empty() const { return opens.empty() && locks.empty(); }
};

/// The user of AUTH_SYS, or nothing for AUTH_NONE.
using Principal = std::optional<std::uint32_t>;

/// What a client says of itself.
struct ClientIdentity {
  std::string owner;
  verifier4 verifier = 0;
  Principal principal;
  server::Address address;
  std::uint32_t minor_version = 0;
};

/// A CB_NOTIFY_LOCK that is to be sent.
struct Notice {
  std::string handle;
  std::string owner;
};

struct ClientState {
  std::uint64_t id = 0;
  ClientIdentity identity;
  Digest digest{};  ///< Of its owner.

  bool is_confirmed = false;
  bool is_gone = false;  ///< Only calls in progress still know it.
  bool has_lease = true;
  bool has_completed_reclaim = false;
  Clock::time_point renewed{};
  std::uint32_t running_calls = 0;
  std::uint64_t recorded_at = 0;  ///< The first version of the record that has it, or 0.

  std::uint32_t next_sequence = 1;  ///< Of CREATE_SESSION.
  std::optional<CREATE_SESSION4resok> last_created{};
  std::vector<Session*> sessions{};

  std::map<std::uint64_t, OpenState> opens{};  ///< By their numbers.
  std::map<std::uint64_t, LockState> locks{};
  std::uint64_t lock_count = 0;  ///< Its lock states, their ranges, and its waiters.
  /// The lock states that ended with its lease, until it frees them.
  std::set<std::uint64_t> revoked{};
  std::optional<Clock::time_point> told_of_revoked{};
  std::deque<Notice> notices{};
};

struct Slot {
  using Retry = UniqueFunction<void()>;

  std::uint32_t sequence = 0;
  bool has_been_used = false;
  bool is_running = false;
  std::size_t fingerprint = 0;
  SavedResults results;  ///< They belong to the call, while one is running.
  Retry retry;           ///< Of that call. It starts again when the slot is free.
};

/// Whom a callback is for.
struct CallbackTarget {
  std::uint32_t program = 0;
  std::optional<AuthSys> credentials{};
};

/// The server uses one slot of it.
struct Backchannel {
  std::optional<CallbackTarget> target;  ///< Nothing if no callback could be sent.
  std::uint32_t minor_version = 0;
  std::optional<Caller> caller{};
  std::uint32_t sequence = 1;
  bool is_running = false;
  bool has_fault = false;
  bool was_seen = false;  ///< The client had had the last call's number before.

  [[nodiscard]] bool is_up() const { return caller && !caller->is_gone(); }
};

struct Session {
  // These never change, and nor does the number of slots.
  sessionid4 id{};
  std::shared_ptr<ClientState> client;
  channel_attrs4 fore{};

  std::vector<Slot> slots;
  std::vector<std::uint64_t> connections;  ///< The last that were bound.
  Backchannel back;
};

}  // namespace rdmarpc::nfs::v4
