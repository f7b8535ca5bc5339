// Serves file systems over NFS. Link rdmarpc::nfs_server.
#pragma once

#include <rdmarpc/nfs_exports.h>
#include <rdmarpc/nfs_file_system.h>
#include <rdmarpc/server.h>

#include <map>

namespace rdmarpc::nfs {

namespace server {
class CurrentExports;
class Shares;
}  // namespace server
namespace v4 {
class State;
}

/// The RPC programs that a Service adds.
inline constexpr std::uint32_t kNfsProgram = 100003;
inline constexpr std::uint32_t kMountProgram = 100005;
inline constexpr std::uint32_t kAclProgram = 100227;

/// The secret that signs file handles. They work for as long as it stays the same. A plain value.
struct RDMARPC_API HandleKey {
  std::array<unsigned char, 32> secret{};
  std::string file{};       ///< Where load() found it.
  bool is_exposed = false;  ///< Other users may read that file, and so forge handles.

  /// For storage that does not outlast the process.
  static HandleKey random();
  /// Reads the file "handle-key" in `directory`, and makes both if they are missing. Throws
  /// std::system_error if it cannot, and std::runtime_error if the file is damaged.
  static HandleKey load(const std::string& directory);
};

/// Whether an export's storage is there. If not, it needs no file system, and cannot be mounted.
enum class Presence : std::uint8_t {
  kPresent,
  kAwaited,  ///< Clients that have mounted it are told to try again later.
  kMissing,  ///< Their handles are stale.
};

/// Several with one path are one export, with several rules. They must have one file system.
struct Export {
  ExportRules rules{};
  /// The service lets go of it on any thread, once no call uses it. Keep a pointer of your own if
  /// its destructor waits for a thread that answers calls.
  std::shared_ptr<FileSystem> files{};
  /// A second path that mounts it, if any.
  std::string alias{};
  Presence presence = Presence::kPresent;
  /// It is unlisted, and only for clients whose rule has `crossmnt`.
  bool needs_crossmnt = false;
  /// Exports that give the same name here would stall together, so they have one share between
  /// them.
  std::string disk{};
  /// Handles are valid only with the salt that they were made with. Change it when other storage,
  /// whose FileIds may be the same, takes the path.
  std::string salt{};
};

/// What the server has, so that a service can keep one stuck export from taking all of it.
struct ServiceLimits {
  /// As in ServerOptions.
  std::uint32_t workers = ServerOptions().workers;
  std::uint32_t credits = ServerOptions().credits;
  std::uint64_t memory_bytes = ServerOptions().memory_bytes;
  /// A call that has run for this long is logged.
  std::chrono::nanoseconds slow_call = std::chrono::seconds(5);
  /// Of version 4. One client may have half of the opens, and half of the locks. Each owner of
  /// locks counts as a lock too, and so does each waiter.
  std::uint32_t clients = 4096;
  std::uint32_t opens = 262'144;
  std::uint32_t locks = 262'144;
};

/// A plain value.
struct ServiceOptions {
  bool version3 = true;  ///< With MOUNT and NFS_ACL.
  bool version4 = true;  ///< Its minor versions 1 and 2.
  /// A client that is silent for this long loses its locks. It is also the longest grace period.
  std::chrono::seconds lease{90};
  /// Where the record of clients is kept. Without one, no lock outlasts a restart.
  std::string state_directory{};
  /// Tells the services that run with one such directory apart. It must be the same at each start.
  std::string instance{};
};

/// Of NFS calls that have been answered. A name that LOOKUP does not find is no error.
struct Traffic {
  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
};

/// Counted since the path was first exported. A plain value.
struct ExportStatus {
  std::string path;
  Presence presence = Presence::kPresent;
  bool needs_crossmnt = false;
  bool is_replaced = false;  ///< As the last mount found FileSystem::is_replaced().
  std::vector<ExportRules> rules{};
  std::string storage{};  ///< See FileSystem::storage_name().
  Traffic traffic{};
  std::map<std::string, Traffic> clients{};       ///< The 1,024 addresses that called last.
  std::map<std::string, std::uint64_t> errors{};  ///< By name, such as NFS3ERR_NOSPC.
  // These need set_limits().
  std::uint32_t calls_running = 0;
  std::uint32_t calls_waiting = 0;  ///< For a place in its share.
  bool is_stalled = false;
};

/// A file that a client of version 4 has open. A plain value.
struct OpenStatus {
  std::string export_path{};
  std::string path{};  ///< Below the export, if it is known.
  std::uint64_t file_number = 0;
  bool reads = false;
  bool writes = false;
  bool denies_reads = false;
  bool denies_writes = false;
  std::vector<RangeLock> locks{};  ///< At most 100.
};

/// A client of version 4. A plain value.
struct ClientStatus {
  std::uint32_t id = 0;  ///< For Service::expire().
  std::string name{};    ///< As it calls itself: any bytes.
  std::string address{};
  std::uint32_t minor_version = 0;
  std::chrono::nanoseconds silence{};
  bool has_lease = true;
  bool has_backchannel = false;
  std::uint32_t sessions = 0;
  std::uint32_t slots = 0;
  std::uint64_t opens = 0;
  std::uint64_t locks = 0;
  std::vector<OpenStatus> files{};  ///< At most 100, those with locks first.
};

/// A plain value.
struct StateStatus {
  std::chrono::nanoseconds grace_left{};
  std::uint32_t awaited_clients = 0;  ///< They have yet to reclaim.
  std::vector<ClientStatus> clients{};
};

/// NFS, versions 3, 4.1 and 4.2, on every listener of a server. They are served until that stops.
///
/// Threads: any number may use it at once.
class RDMARPC_API Service {
 public:
  /// Throws std::runtime_error, which names the export that cannot be served, or the record that is
  /// damaged. Version 4 starts a thread.
  Service(Server& server, const HandleKey& key, std::vector<Export> exports = {},
          const ServiceOptions& options = {});

  /// Checks a new set of exports, and throws as the constructor does. They replace the old ones
  /// when the result is called, which cannot fail. A call keeps those that it began with.
  [[nodiscard]] std::function<void()> prepare(std::vector<Export> exports) const;

  /// From now on, each export and each client has a bounded share of these. A call beyond it waits
  /// without a worker; once the calls ahead have stalled for 2 seconds, it is told to try again.
  /// The first use starts a thread, and throws std::system_error if it cannot.
  void set_limits(const ServiceLimits& limits) const;
  /// Tell it of the listeners that clients use, once they are open and when one gets its device.
  /// The grace period then waits for those that have none, as it does for Presence::kAwaited.
  void set_listeners(std::span<const ListenerStatus> listeners) const;
  /// It asks no file system anything that could wait.
  [[nodiscard]] std::vector<ExportStatus> status() const;
  /// Nor does this. It is empty without version 4.
  [[nodiscard]] StateStatus state() const;
  /// Takes all opens and locks from a client, which learns of that at its next call. False if there
  /// is none with this id.
  [[nodiscard]] bool expire(std::uint32_t client) const;

 private:
  std::shared_ptr<server::CurrentExports> exports_;
  std::shared_ptr<server::Shares> shares_;
  std::shared_ptr<v4::State> state_;
};

}  // namespace rdmarpc::nfs
