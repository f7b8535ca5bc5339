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

  std::string path;
  std::string real_path;  ///< Its alias, or else `path` again.
  std::uint64_t disk;     ///< The same for exports that would stall together.
  Presence presence;
  bool needs_crossmnt;
  std::shared_ptr<FileSystem> files;  ///< Null unless it is present.
  ClientRules clients;
  HandleCodec handles;
  std::shared_ptr<Usage> usage;
  mutable std::atomic<bool> is_replaced = false;  ///< As the last MNT found it.
};

/// Either the caller's rules, or an error: EACCES for its address, EPERM for its port, or EAGAIN if
/// a name cannot be looked up now.
struct Admission {
  const ExportRules* rules = nullptr;
  int error = 0;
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
  [[nodiscard]] Admission check(const ServedExport& share, const Request& request,
                                bool may_wait) const;
  /// The same, but it logs a refusal.
  [[nodiscard]] Admission admit(const ServedExport& share, const Request& request,
                                bool may_wait) const;
  /// A new set of exports asks anew, but still has the old answers for an outage.
  [[nodiscard]] NameService& names() const { return *names_; }
  void log(LogLevel level, std::string_view message) const { log_(level, message); }

 private:
  Log log_;
  std::deque<ServedExport> all_;
  std::unordered_map<std::uint32_t, const ServedExport*> by_id_;
  std::shared_ptr<NameService> names_;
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
