#pragma once

#include <rdmarpc/nfs_posix.h>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// How an export's file system differs from a plain local one.
struct Traits {
  /// Throws Failure.
  Traits(const Node& root, const LocalOptions& options);

  std::string name;  ///< For the log: its device, its type and its mount point.
  std::string disk;  ///< As in LocalDirectory, as is the next.
  std::string volume;
  bool is_overlay = false;
  bool is_fuse = false;
  bool is_gluster = false;
  bool is_shared = false;
  /// A file has the same inode number, and it alone, after the next mount.
  bool has_lasting_inodes = true;
  /// An offset in a directory stays right when names are removed, and for another descriptor.
  bool has_stable_offsets = true;
  LimitsResult limits;  ///< But for those that pathconf() knows.
};

}  // namespace rdmarpc::nfs::posix
