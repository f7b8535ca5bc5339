#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace rdmarpc {

struct RpcbindMapping {
  std::uint32_t program = 0;
  std::uint32_t version = 0;
  std::string netid;
  std::string address;
  bool operator==(const RpcbindMapping&) const = default;
};

/// Lists NFS, MOUNT and the lock manager in the local rpcbind while it lives, at the first tcp://
/// listener of each address family. It lists them again if rpcbind restarts, and never replaces or
/// removes another server's entry.
class RpcbindEntries {
 public:
  /// Throws std::runtime_error. Another lock manager is no error.
  explicit RpcbindEntries(const std::vector<std::string>& listeners);

 private:
  class Entry;
  void renew();

  std::vector<std::shared_ptr<Entry>> entries_;
  bool has_other_lock_manager_ = false;
  std::jthread renewer_;
};

}  // namespace rdmarpc
