// Serves file systems over NFS. Link rdmarpc::nfs_server.
#pragma once

#include <rdmarpc/nfs_exports.h>
#include <rdmarpc/nfs_file_system.h>
#include <rdmarpc/server.h>

namespace rdmarpc::nfs {

namespace server {
class CurrentExports;
}

/// The RPC programs that a Service adds.
inline constexpr std::uint32_t kNfsProgram = 100003;
inline constexpr std::uint32_t kMountProgram = 100005;
inline constexpr std::uint32_t kAclProgram = 100227;

/// The secret that signs file handles. They work for as long as it stays the same. A plain value.
struct RDMARPC_API HandleKey {
  std::array<unsigned char, 32> secret{};
  std::string file{};       ///< Where load() found it.
  bool is_exposed = false;  ///< Other users may read that file, and so forge handles.

  /// For storage that does not outlast the process.
  static HandleKey random();
  /// Reads the file "handle-key" in `directory`, and makes both if they are missing. Throws
  /// std::system_error if it cannot, and std::runtime_error if the file is damaged.
  static HandleKey load(const std::string& directory);
};

struct Export {
  ExportRules rules{};
  /// The service lets go of it on any thread, once no call uses it. Keep a pointer of your own if
  /// its destructor waits for a thread that answers calls.
  std::shared_ptr<FileSystem> files{};
  /// A second path that mounts it, if any.
  std::string alias{};
};

/// NFS and MOUNT, version 3, on every listener of a server. They are served until that stops.
///
/// Threads: any number may use it at once.
class RDMARPC_API Service {
 public:
  /// Throws std::runtime_error, which names the export that cannot be served.
  Service(Server& server, const HandleKey& key, std::vector<Export> exports = {});

  /// Checks a new set of exports, and throws as the constructor does. They replace the old ones
  /// when the result is called, which cannot fail. A call keeps those that it began with.
  [[nodiscard]] std::function<void()> prepare(std::vector<Export> exports) const;

 private:
  std::shared_ptr<server::CurrentExports> exports_;
};

}  // namespace rdmarpc::nfs
