#pragma once

#include <dirent.h>

#include <rdmarpc/nfs_file_system.h>

#include "nfs/fs/posix/name_index.h"
#include "nfs/fs/posix/path_hints.h"
#include "nfs/fs/posix/secret_place.h"

namespace rdmarpc::nfs::posix {

/// The files below one exported directory, and their identities. Nothing that it returns is
/// outside. For any thread; throws Failure.
class Tree {
 public:
  /// `number` tells its hints from those of other trees.
  Tree(const std::string& path, SecretPlace secret, PathHints& hints, std::uint32_t number);

  [[nodiscard]] const Node& root() const { return root_; }
  [[nodiscard]] const FileId& root_id() const { return root_id_; }
  [[nodiscard]] FileId id_of(const Node& node) const;
  /// False if the file system gives neither handles nor birth times.
  [[nodiscard]] bool sees_replacement() const { return !root_id_.detail().empty(); }

  /// Whether this is the secret or its directory.
  [[nodiscard]] bool hides(const Node& node) const;
  [[nodiscard]] bool hides(const Node& directory, const dirent& entry) const;
  /// Refuses a file on the way to the secret, which must keep its name.
  void require_movable(const Node& node) const;

  /// As syncfs().
  [[nodiscard]] int flush_all() const { return syncfs(mount_.get()); }

  /// The file, wherever in the tree it is now, or ESTALE.
  Node open(const FileId& id);
  /// As the thread's user. `name` is one component, which may be "." or "..".
  Node child(const Node& directory, const std::string& name);
  /// Nothing if there is no such name. The index does not learn it, as suits one that is to go.
  std::optional<Node> find_child(const Node& directory, const std::string& name) const;
  /// As renameat().
  void rename(const Node& from, const std::string& old_name, const Node& to,
              const std::string& new_name);

  /// These two never throw.
  void note_name(const Node& directory, const std::string& name, const Node& node);
  void note_removed(const Node& node);

 private:
  [[nodiscard]] bool may_enter(const Node& directory) const;
  [[nodiscard]] Descriptor try_open_handle(const FileId& id) const;
  [[nodiscard]] std::optional<Node> open_by_hint(const FileId& id) const;
  Node open_without_hint(const FileId& id);
  /// Whether the file is still in the tree. If the kernel knows where, that becomes its hint.
  bool locate(const Node& node);
  void note_hint(const Node& directory, std::string_view name, const Node& node);

  PathHints& hints_;
  std::uint32_t number_;
  Node root_;
  Descriptor mount_;  ///< The root, opened for reading.
  SecretPlace secret_;
  bool is_overlay_;
  bool has_kernel_handles_;
  FileId root_id_;
  bool opens_handles_;
  NameIndex index_;
};

}  // namespace rdmarpc::nfs::posix
