#pragma once

#include "cli/files/remote.h"

namespace rdmarpc::cli {

struct CpOptions {
  std::string from{};
  std::string to{};
  RemoteOptions remote{};
  bool recursive = false;
};

/// Copies a file or a tree to or from an NFS server.
void cp(const CpOptions& options);

}  // namespace rdmarpc::cli
