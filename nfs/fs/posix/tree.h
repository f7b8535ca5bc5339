#pragma once

#include <rdmarpc/nfs_file_system.h>

#include "nfs/fs/posix/file_ids.h"
#include "nfs/fs/posix/held_files.h"
#include "nfs/fs/posix/mount_points.h"
#include "nfs/fs/posix/name_index.h"
#include "nfs/fs/posix/path_hints.h"
#include "nfs/fs/posix/pinned_files.h"
#include "nfs/fs/posix/secret_place.h"

namespace rdmarpc::nfs::posix {

/// The files below one exported directory, and their identities. Nothing that it returns is
/// outside. For any thread; throws Failure.
class Tree {
 public:
  /// What it has in common with the host's other trees.
  struct Common {
    const SecretPlace& secret;
    PathHints& hints;
    DescriptorAllowance& for_held_files;
  };

  /// `number` tells its hints from those of other trees.
  Tree(const std::string& path, const LocalOptions& options, Common common, std::uint32_t number);

  [[nodiscard]] const Node& root() const { return root_; }
  [[nodiscard]] const FileId& root_id() const { return root_id_; }
  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] FileId id_of(const Node& node) const { return ids_.of(node); }
  /// For a file whose id is about to go to a client that will use it.
  FileId hand_out(Node& node);
  /// Where the file was last seen below the root, if that is known. It asks no disk.
  [[nodiscard]] std::string last_path_of(const FileId& id) const;
  MountPoints& mount_points() { return mount_points_; }
  PinnedFiles& pinned() { return pinned_; }
  /// For a shortage. False if it had no descriptors to give back.
  bool release_descriptors() { return held_ && held_->release_all(); }
  /// False if the file system gives neither handles nor birth times.
  [[nodiscard]] bool sees_replacement() const { return !root_id_.detail().empty(); }

  /// Whether this is the secret or its directory.
  [[nodiscard]] bool hides(const Node& node) const;
  [[nodiscard]] bool hides(const Node& directory, const DirectoryEntry& entry) const;
  /// Refuses a file on the way to the secret, which must keep its name.
  void require_movable(const Node& node) const;

  /// As syncfs().
  [[nodiscard]] int flush_all() const { return syncfs(mount_.get()); }

  /// The file, wherever in the tree it is now, or ESTALE. A mount point's id gives EACCES.
  Node open(const FileId& id);
  /// As the thread's user. `name` is one component, which may be "." or "..". These two throw
  /// AtMountPoint rather than leave the tree.
  Node child(const Node& directory, const std::string& name);
  /// Nothing if there is no such name. The index does not learn it, as suits one that is to go.
  std::optional<Node> find_child(const Node& directory, const std::string& name) const;
  /// As renameat(). Returns the file that has moved.
  Node rename(const Node& from, const std::string& old_name, const Node& to,
              const std::string& new_name);

  /// These two never throw.
  void note_name(const Node& directory, const std::string& name, const Node& node);
  void note_removed(std::uint64_t number);

 private:
  [[nodiscard]] bool may_enter(const Node& directory) const;
  [[nodiscard]] std::optional<Node> open_by_hint(const FileId& id) const;
  /// Nothing unless the file has no name left, and a client still has it open.
  std::optional<Node> open_removed(const FileId& id);
  Node open_by_handle(const FileId& id);
  std::optional<Node> open_held(const FileId& id);
  Node open_by_index(const FileId& id);
  /// Whether the file is still in the tree, if that can be told. If the kernel knows where, that
  /// becomes its hint.
  std::optional<bool> locate(const Node& node);
  [[nodiscard]] bool is_below_root(const Node& directory) const;
  void forget(std::uint64_t number);
  void note_hint(const Node& directory, std::string_view name, const Node& node);

  PathHints& hints_;
  std::uint32_t number_;
  Node root_;
  Descriptor mount_;  ///< The root, opened for reading.
  const SecretPlace& secret_;
  Traits traits_;
  FileIds ids_;
  FileId root_id_;
  MountPoints mount_points_;
  PinnedFiles pinned_;
  // Without these two, it opens the kernel's handles.
  std::unique_ptr<NameIndex> index_;
  std::unique_ptr<HeldFiles> held_;
};

}  // namespace rdmarpc::nfs::posix
