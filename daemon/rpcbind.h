#pragma once

#include <memory>
#include <string>
#include <vector>

namespace rdmarpc {

/// Lists NFS and MOUNT in the local rpcbind while it lives, at the first tcp:// listener of each
/// address family. It never replaces another server's entry.
class RpcbindEntries {
 public:
  /// Throws std::runtime_error.
  explicit RpcbindEntries(const std::vector<std::string>& listeners);

 private:
  class Entry;
  std::vector<std::shared_ptr<Entry>> entries_;
};

}  // namespace rdmarpc
