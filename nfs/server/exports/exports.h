#pragma once

#include <mutex>

#include "nfs/server/exports/handle.h"

namespace rdmarpc::nfs::server {

/// For any thread.
using Log = std::function<void(LogLevel, std::string_view)>;

/// A caller's identity after squashing. The credentials point into it, so it cannot move.
class Caller {
 public:
  Caller() = default;
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  Credentials squash(const Request& request, const ExportRules& rules);

 private:
  boost::container::static_vector<std::uint32_t, 16> groups_;
};

/// An export, and the codec of its handles.
struct ServedExport : Export {
  ServedExport(Export given, const HandleKey& key)
      : Export(std::move(given)), handles(key, rules.path, files->root()) {}

  [[nodiscard]] std::uint32_t id() const { return handles.export_id(); }
  /// Whether the caller's address is among its clients.
  [[nodiscard]] bool is_for(const Request& request) const;

  HandleCodec handles;
};

/// The exports that are served at one time. For any thread.
class Exports {
 public:
  /// Throws std::runtime_error.
  Exports(std::vector<Export> exports, const HandleKey& key, Log log);

  [[nodiscard]] const std::vector<ServedExport>& all() const { return all_; }
  [[nodiscard]] const ServedExport* find(std::uint32_t id) const;
  /// 0 if the export's rules let the caller in. Otherwise it logs why not, and returns EACCES for
  /// the address or EPERM for the port.
  [[nodiscard]] int admit(const ServedExport& share, const Request& request) const;

 private:
  Log log_;
  std::vector<ServedExport> all_;
};

/// The exports in force. A call keeps those that it began with. For any thread.
class CurrentExports {
 public:
  CurrentExports(HandleKey key, Log log);

  /// Throws std::runtime_error.
  [[nodiscard]] std::shared_ptr<const Exports> prepare(std::vector<Export> exports) const {
    return std::make_shared<const Exports>(std::move(exports), key_, log_);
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
