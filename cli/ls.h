#pragma once

#include "cli/files/remote.h"

namespace rdmarpc::cli {

struct LsOptions {
  std::string url{};
  RemoteOptions remote{};
  bool detailed = false;
  bool json = false;
};

/// Lists a directory, or one file, of an NFS server.
void ls(const LsOptions& options);

}  // namespace rdmarpc::cli
