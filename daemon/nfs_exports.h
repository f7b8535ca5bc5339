#pragma once

#include <rdmarpc/nfs_server.h>

#include "daemon/export_opener.h"

namespace rdmarpc {

/// Serves the directories that a configuration exports. For one thread at a time, but where noted.
class NfsExports {
 public:
  using Log = std::function<void(LogLevel, std::string_view)>;

  /// `log` hears what becomes of the exports. By default that goes to the server's log, where
  /// messages about peers can crowd it out. Throws std::runtime_error.
  NfsExports(Server& server, const config::Config& config, Log log = {});

  /// Opens the exports of `config`. They are served once the result is called. Throws
  /// std::runtime_error.
  [[nodiscard]] std::function<void()> prepare(const config::Config& config);
  /// For the configuration in force: follows what has been mounted, unmounted or made since.
  /// Throws std::runtime_error.
  void refresh(const config::Config& config);
  /// Whether an export waits for its directory, which can come without any mount.
  [[nodiscard]] bool awaits_directory() const;
  /// For any thread.
  [[nodiscard]] const nfs::Service& service() const { return service_; }

 private:
  using Directories = std::map<std::string, ExportDirectory>;  ///< By the exports' paths.
  enum class Cause : std::uint8_t { kConfiguration, kMounts };

  [[nodiscard]] Directories open_all(const config::Config& config, Cause cause);
  [[nodiscard]] ExportDirectory served_at(const std::string& path) const;
  void add_inner_mounts(const config::Config& config, Directories& directories);
  [[nodiscard]] std::function<void()> prepare(const config::Config& config, Directories next);
  void log_changes(const config::Config& config, const Directories& next) const;
  void warn_of_nesting(const Directories& directories) const;

  Log log_;
  nfs::HandleKey key_;
  ExportOpener opener_;
  nfs::Service service_;
  Directories served_;
};

}  // namespace rdmarpc
