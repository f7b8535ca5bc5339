#pragma once

#include <rdmarpc/nfs_posix.h>
#include <rdmarpc/nfs_server.h>

#include "config/config.h"

namespace rdmarpc {

/// Serves the directories that a configuration exports. For one thread at a time.
class NfsExports {
 public:
  /// Throws std::runtime_error.
  NfsExports(Server& server, const config::Config& config);

  /// Opens the exports of `config`. They are served once the result is called. Throws
  /// std::runtime_error.
  [[nodiscard]] std::function<void()> prepare(const config::Config& config);

 private:
  using Directories = std::map<std::string, nfs::LocalDirectory>;  ///< By the exports' paths.

  [[nodiscard]] nfs::LocalDirectory open(const config::Export& rules) const;
  void warn_of_nesting(const Directories& directories) const;

  std::function<void(LogLevel, std::string_view)> log_;
  nfs::HandleKey key_;
  nfs::LocalStorage storage_;
  nfs::Service service_;
  Directories served_;
};

}  // namespace rdmarpc
