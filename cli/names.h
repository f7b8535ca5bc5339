// The commands that make, move and remove names on an NFS server.
#pragma once

#include "cli/files/remote.h"

namespace rdmarpc::cli {

struct MkdirOptions {
  std::vector<std::string> urls{};
  RemoteOptions remote{};
  bool parents = false;
};

struct RmOptions {
  std::vector<std::string> urls{};
  RemoteOptions remote{};
  bool recursive = false;
  bool ignores_missing = false;
};

struct MvOptions {
  std::string from{};
  std::string to{};
  RemoteOptions remote{};
};

/// These two report what fails for one name, go on, and then throw.
void make_directories(const MkdirOptions& options);
void remove_files(const RmOptions& options);

void move_file(const MvOptions& options);

}  // namespace rdmarpc::cli
