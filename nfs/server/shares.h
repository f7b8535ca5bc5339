#pragma once

#include <boost/intrusive/list.hpp>
#include <condition_variable>
#include <list>
#include <thread>

#include "nfs/server/exports/exports.h"

namespace rdmarpc::nfs::server {

/// Keeps the calls of a stuck export, or of one client, from taking what other calls need: workers,
/// a connection's credits, and memory for bulk data.
///
/// A call may start while its export holds less than is left over, and likewise within what one
/// client has. So the first export that sticks gets half, and the next a quarter. All exports on
/// one disk get three quarters between them. Other calls wait here, without a worker. They still
/// hold credits and memory, so once the calls ahead of them have stalled, they are turned away. A
/// disk that is only slow seldom refuses any, since Linux waits 5 seconds before it tries again.
///
/// For any thread.
class Shares {
  using Clock = std::chrono::steady_clock;
  struct Lane;

 public:
  struct Key {
    /// `share` may be null. MOUNT's calls have shares apart from NFS's.
    Key(const ServedExport* share, bool is_for_mount)
        : disk(share != nullptr ? share->disk : 0, is_for_mount),
          export_id(share != nullptr ? share->id() : 0) {}
    auto operator<=>(const Key&) const = default;  // NOLINT(*-use-nullptr): a false finding.

    using Disk = std::pair<std::uint64_t, bool>;
    Disk disk;
    std::uint32_t export_id;
  };

  /// It answers when it is destroyed, if it has not done so before.
  class Call : public boost::intrusive::list_base_hook<> {
   public:
    virtual void run() = 0;
    /// Instead of run().
    virtual void turn_away() = 0;
    /// This is asked only before run().
    [[nodiscard]] virtual bool caller_is_gone() const = 0;
    /// Who asks for what. It may be asked during run(), on another thread.
    [[nodiscard]] virtual std::string describe() const = 0;

   protected:
    ~Call() = default;
    /// For a client that can have fewer calls in flight than its credits, as in a session.
    void set_window(std::uint32_t calls) { window_ = calls; }

   private:
    friend class Shares;
    Lane* lane_ = nullptr;
    std::int64_t bulk_bytes_ = 0;
    std::int64_t window_ = INT64_MAX;
    Clock::time_point since_;  ///< It came then, or started.
    bool is_logged_ = false;
  };

  explicit Shares(Log log) : log_(std::move(log)) {}
  Shares(const Shares&) = delete;
  Shares& operator=(const Shares&) = delete;
  ~Shares() = default;

  /// Until the first use, every call just runs.
  void set_limits(const ServiceLimits& limits);
  /// For a worker. It runs `call` now, or keeps it for later; and may then run others that waited.
  void run(std::shared_ptr<Call> call, Key key, const Address& client, std::uint64_t bytes);
  /// For a running call that goes on to another export. False if it has no place there now.
  [[nodiscard]] bool move(Call& call, Key key, const Address& client);
  /// Whether any call with bulk data would be turned away at once.
  [[nodiscard]] bool refuses_bulk(Key key, const Address& client) const;
  void describe(Key key, ExportStatus& status) const;

 private:
  struct Load {
    std::int64_t calls = 0;
    std::int64_t bytes = 0;
  };
  struct Disk {
    Load used;
    boost::intrusive::list<Call> running;  ///< The oldest first.
    std::optional<Clock::time_point> stalled_at;
  };
  struct Queue {
    std::list<std::shared_ptr<Call>> calls;
    Clock::time_point moved_at;
    Clock::time_point stalled_at;
  };
  /// One client's calls to one export. Small ones pass those that wait for memory.
  struct Lane {
    Disk& disk;
    Load& of_export;
    Load& of_client;
    Load& of_client_on_disk;
    Load used{};
    Queue small{};
    Queue bulky{};
    std::int64_t window = INT64_MAX;  ///< That of its latest call.

    Queue& queue_of(const Call& call) { return call.bulk_bytes_ > 0 ? bulky : small; }
    [[nodiscard]] std::size_t waiting() const { return small.calls.size() + bulky.calls.size(); }
  };
  using Calls = std::list<std::shared_ptr<Call>>;

  /// These two return the call that this worker is to run next, if any.
  std::shared_ptr<Call> arrive(const std::shared_ptr<Call>& call, Key key, const Address& client);
  std::shared_ptr<Call> leave(Call& call);

  // These need the lock.
  Lane& lane_for(const Call& call, Key key, const Address& client);
  [[nodiscard]] bool fits(const Lane& lane, bool is_bulky) const;
  void count(const Call& call, std::int64_t sign);
  void start(Call& call);
  std::shared_ptr<Call> start_next();
  /// Whether the disk has a call that had been running for long at that time.
  static bool was_stuck_at(const Disk& disk, Clock::time_point time);
  void take_stalled(Lane& lane, Clock::time_point now, Calls& stalled);
  void report(Disk& disk, Clock::time_point now);
  void forget_idle();

  void watch(const std::stop_token& stop);

  Log log_;
  std::atomic<bool> has_limits_ = false;
  mutable std::mutex mutex_;
  std::condition_variable_any has_work_;
  bool was_used_ = false;  ///< Since the watcher last looked.
  Load most_;
  Load most_for_client_;
  Clock::duration slow_time_{};
  Load used_;
  std::map<Key::Disk, Disk> disks_;
  std::map<Key, Load> exports_;
  std::map<Address, Load> clients_;
  std::map<std::pair<Key::Disk, Address>, Load> clients_on_disks_;
  std::map<std::pair<Key, Address>, Lane> lanes_;
  std::list<Lane*> lanes_that_wait_;
  std::jthread watcher_;
};

}  // namespace rdmarpc::nfs::server
