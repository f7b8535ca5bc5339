#pragma once

#include <rdmarpc/nfs_file_system.h>

#include <map>
#include <mutex>
#include <optional>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// A name leads to another file system, or to another btrfs subvolume.
class AtMountPoint : public Failure {
 public:
  AtMountPoint() : Failure(EACCES) {}
};

/// What clients see of a tree's mount points: each is an empty directory that they cannot change.
/// It never waits for what is mounted there. For any thread; throws Failure.
class MountPoints {
 public:
  struct Covered {
    FileId id;
    Metadata attributes;
    std::string path;  ///< Below the root.
    /// A subvolume or a single file cannot be read. Even `crossmnt` does not serve those, so a
    /// backup must not take them for empty.
    bool is_closed = false;
  };

  explicit MountPoints(const Node& root);

  Covered at(const Node& directory, const std::string& name);
  /// Nothing if the id is of another kind; ESTALE if nothing is mounted there any more.
  std::optional<Covered> find(const FileId& id);

 private:
  Covered describe(std::string path);
  [[nodiscard]] std::string path_of(std::uint64_t number);

  const Node& root_;
  /// The tree without its mounts, for the attributes that they cover. It needs CAP_SYS_ADMIN.
  std::optional<Node> underside_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::string> paths_;
};

}  // namespace rdmarpc::nfs::posix
