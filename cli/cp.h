#pragma once

#include "cli/files/remote.h"

namespace rdmarpc::cli {

struct CpOptions {
  std::vector<std::string> paths{};  ///< The sources, and then the destination.
  RemoteOptions remote{};
  bool recursive = false;
  bool preserves = false;
  bool updates = false;

  [[nodiscard]] std::span<const std::string> sources() const {
    return std::span(paths).first(paths.size() - 1);
  }
  [[nodiscard]] const std::string& destination() const { return paths.back(); }
};

/// Copies files and trees to or from an NFS server.
void cp(const CpOptions& options);

}  // namespace rdmarpc::cli
