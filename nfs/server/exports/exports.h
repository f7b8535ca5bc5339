#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "nfs/server/exports/client_rules.h"
#include "nfs/server/exports/handle.h"
#include "nfs/server/exports/usage.h"

namespace rdmarpc::nfs::server {

/// For any thread.
using Log = std::function<void(LogLevel, std::string_view)>;

/// An export with all its rules, and the codec of its handles.
struct ServedExport {
  /// `first` gives all but the rules.
  ServedExport(const Export& first, std::vector<ExportRules> rules, const HandleKey& key);

  [[nodiscard]] std::uint32_t id() const { return handles.export_id(); }
  /// For the log: its path, and its storage if that has a name.
  [[nodiscard]] std::string describe() const;
  /// For the log: a file, or a name in it unless that is empty. It asks no disk.
  [[nodiscard]] std::string describe_file(Bytes handle, std::string_view name) const;

  std::string path;
  std::string real_path;  ///< Its alias, or else `path` again.
  std::uint64_t disk;     ///< The same for exports that would stall together.
  Presence presence;
  bool needs_crossmnt;
  std::shared_ptr<FileSystem> files;  ///< Null unless it is present.
  ClientRules clients;
  HandleCodec handles;
  std::shared_ptr<Usage> usage;
  mutable std::atomic<bool> is_replaced = false;  ///< As the last mount found it.
};

/// For the log: its user and its address.
std::string describe_caller(const Request& request);

/// Either the caller's rules, or an error: EACCES for its address, EPERM for its port, or EAGAIN if
/// a name cannot be looked up now.
struct Admission {
  const ExportRules* rules = nullptr;
  int error = 0;

  [[nodiscard]] bool admits_address() const { return error == 0 || error == EPERM; }
};

/// The exports that are served at one time. For any thread.
class Exports {
 public:
  /// The counts of `earlier`, which may be null, go on. Throws std::runtime_error.
  Exports(const std::vector<Export>& exports, const HandleKey& key, Log log,
          const Exports* earlier);

  [[nodiscard]] const std::deque<ServedExport>& all() const { return all_; }
  /// These two return null if there is none.
  [[nodiscard]] const ServedExport* find(std::uint32_t id) const;
  [[nodiscard]] const ServedExport* find_at(const std::string& real_path) const;
  /// The export below `outer`, on the same disk, whose root is this directory.
  [[nodiscard]] const ServedExport* find_inner(const ServedExport& outer, const FileId& root) const;
  [[nodiscard]] Admission check(const ServedExport& share, const Request& request,
                                bool may_wait) const;
  /// The same, but it logs a refusal.
  [[nodiscard]] Admission admit(const ServedExport& share, const Request& request,
                                bool may_wait) const;
  /// Whether any export admits the caller's address, whatever its port. It may wait.
  [[nodiscard]] bool has_client(const Request& request) const;
  /// The same, as 0, EACCES or EAGAIN. It logs a refusal.
  [[nodiscard]] int admit_to_any(const Request& request) const;
  /// For a new mount of an export that is present. It logs if so.
  [[nodiscard]] bool finds_replaced(const ServedExport& share) const;
  /// For a call that has got ENOSPC or EDQUOT, which `summary` describes. It logs the first of a
  /// spell, and never throws.
  void note_full(const ServedExport& share, int error,
                 const std::function<std::string()>& summary) const;
  [[nodiscard]] Time made_at() const { return made_at_; }
  /// A new set of exports asks anew, but still has the old answers for an outage.
  [[nodiscard]] NameService& names() const { return *names_; }
  void log(LogLevel level, std::string_view message) const { log_(level, message); }

 private:
  Log log_;
  std::deque<ServedExport> all_;
  std::unordered_map<std::uint32_t, const ServedExport*> by_id_;
  std::unordered_multimap<std::uint64_t, const ServedExport*> by_root_number_;
  std::shared_ptr<NameService> names_;
  Time made_at_ = std::chrono::system_clock::now();
};

/// The exports in force. A call keeps those that it began with. For any thread.
class CurrentExports {
 public:
  CurrentExports(HandleKey key, Log log);

  /// Throws std::runtime_error.
  [[nodiscard]] std::shared_ptr<const Exports> prepare(const std::vector<Export>& exports) const {
    return std::make_shared<const Exports>(exports, key_, log_, get().get());
  }

  void set(std::shared_ptr<const Exports> next) {
    const std::scoped_lock lock(mutex_);
    exports_.swap(next);
  }

  [[nodiscard]] std::shared_ptr<const Exports> get() const {
    const std::scoped_lock lock(mutex_);
    return exports_;
  }

  /// A client that sees this change writes again all that it has not committed. It differs after a
  /// restart, and with each loss that a file system has counted.
  [[nodiscard]] std::uint64_t write_verifier(std::uint64_t losses) const { return start_ + losses; }

 private:
  HandleKey key_;
  Log log_;
  std::uint64_t start_ = 0;  ///< Random.
  mutable std::mutex mutex_;
  std::shared_ptr<const Exports> exports_;
};

}  // namespace rdmarpc::nfs::server
