// NFS versions 4.1 and 4.2, on any FileSystem.
#pragma once

#include "nfs/server/shares.h"
#include "nfs/server/v4/state/state.h"

namespace rdmarpc::nfs::v4 {

/// What all calls share.
struct Parts {
  std::shared_ptr<const server::CurrentExports> exports;
  std::shared_ptr<server::Shares> shares;
  std::shared_ptr<State> state;
};

void add_program(Server& server, Parts parts);

}  // namespace rdmarpc::nfs::v4
