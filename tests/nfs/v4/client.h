// A client of NFS version 4.2 whose bytes are put together by hand, from the RFCs.
#pragma once

#include <nfs4.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test::v4 {

inline constexpr std::uint64_t kToEnd = UINT64_MAX;

inline Data hyper(std::uint64_t value) { return words({value >> 32, value & UINT32_MAX}); }
inline Data name(std::string_view characters) { return opaque(text(characters)); }
inline Data put(const Data& handle) { return words({OP_PUTFH}) + opaque(handle); }
inline Data look_up(std::string_view entry) { return words({OP_LOOKUP}) + name(entry); }
/// A bitmap, and the values of its attributes.
Data attributes(std::initializer_list<attribute4> set, const Data& values);
Data get(std::initializer_list<attribute4> set);
/// The stateid that needs no open.
inline Data anonymous() { return words({0, 0, 0, 0}); }

/// Of a COMPOUND.
struct Answer {
  nfsstat4 status = NFS4_OK;
  std::uint32_t count = 0;
  Data rest;  ///< The operations' results. A Session leaves out those that it has added.

  /// `rest`, if all went well. Throws otherwise, since Catch2's assertions are for one thread.
  [[nodiscard]] Data value() const;
  [[nodiscard]] Data stateid() const { return value().part(0, 16); }
};

struct Opening {
  unsigned access = OPEN4_SHARE_BOTH;
  unsigned deny = 0;
  std::string owner = "opener";
  bool reclaims = false;
};

struct Locking {
  nfs_lock_type4 type = WRITE_LT;
  std::uint64_t offset = 0;
  std::uint64_t length = kToEnd;
  std::string owner = "locker";
  bool reclaims = false;
};

struct SessionOptions {
  std::uint64_t verifier = 1;
  bool completes_reclaim = true;
  std::uint32_t slots = 8;
};

/// One client, with one session. It uses slot 0.
class Session {
 public:
  Session(const std::string& url, const std::string& owner, const SessionOptions& options = {});

  /// Replaces the connection, and binds nothing to the new one.
  void reconnect(const std::string& url);
  [[nodiscard]] Call prepare(const std::vector<Data>& operations, std::uint32_t minor_version = 2);
  Answer send(const std::vector<Data>& operations, std::uint32_t minor_version = 2);
  /// The next SEQUENCE.
  Data sequence(bool caches = true);
  /// Behind a SEQUENCE. `rest` starts with the first of these operations' results.
  Answer run(std::vector<Data> operations, bool caches = true);
  /// Behind a PUTFH too. `rest` starts after the operation's status.
  Answer on(const Data& handle, const Data& operation);

  Data find(const Data& directory, std::string_view entry);
  /// The values alone.
  Data attributes_of(const Data& handle, std::initializer_list<attribute4> set);
  Answer open(const Data& file, const Opening& how = {});
  /// `how` is a createhow4.
  Answer create(const Data& directory, std::string_view entry, const Data& how);
  Answer close(const Data& file, const Data& opened);
  Answer lock(const Data& file, const Data& opened, const Locking& how = {});
  Answer unlock(const Data& file, const Data& locked, std::uint64_t offset = 0,
                std::uint64_t length = kToEnd);
  Answer write(const Data& file, const Data& stateid, const Data& content);
  /// Those of the next CB_NOTIFY_LOCK: the handle, the client id and the owner. Throws after 30 s.
  Data next_notice();

  AuthSys caller{.uid = geteuid(), .gid = getegid()};
  Data client_id;
  Data id;
  std::uint32_t slots = 0;
  std::uint32_t flags = 0;  ///< Of the last SEQUENCE that run() sent.

 private:
  void answer_callback(Request request);

  std::uint32_t sequence_ = 0;
  std::mutex mutex_;
  std::condition_variable has_notice_;
  std::deque<Data> notices_;

 public:
  std::optional<Client> connection;  // Last, so that no callback outlives the members above.
};

Data exchange_id(const std::string& owner, std::uint64_t verifier = 1);

/// Asks again and again, for up to 30 s.
template <typename Condition>
bool comes_true(Condition condition) {
  for (int count = 0; count < 600; ++count) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return false;
}

}  // namespace rdmarpc::test::v4
