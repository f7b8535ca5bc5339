#pragma once

#include <dirent.h>

#include "nfs/fs/posix/name_index.h"
#include "nfs/server/exports/handle.h"

namespace rdmarpc::nfsd {

/// The files below one exported directory, and their handles. Nothing that it returns is outside.
/// For any thread; throws Failure.
class Tree {
 public:
  Tree(const std::string& path, const State& state);

  [[nodiscard]] const Node& root() const { return root_; }
  [[nodiscard]] const HandleCodec& handles() const { return handles_; }
  [[nodiscard]] FileId id_of(const Node& node) const;
  [[nodiscard]] Handle handle_of(const Node& node) const { return handles_.encode(id_of(node)); }
  /// False if the file system gives neither handles nor birth times.
  [[nodiscard]] bool sees_replacement() const { return !id_of(root_).detail.empty(); }

  /// Whether this is the state directory or its key.
  [[nodiscard]] bool hides(const Node& node) const;
  [[nodiscard]] bool hides(const Node& directory, const dirent& entry) const;
  /// Refuses a file on the way to the state, which must keep its name.
  void require_movable(const Node& node) const;

  /// As syncfs().
  [[nodiscard]] int flush_all() const { return syncfs(mount_.get()); }

  /// The file, wherever in the tree it is now, or NFS3ERR_STALE.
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
  [[nodiscard]] bool contains(const Node& node) const;

  Node root_;
  Descriptor mount_;  ///< The root, opened for reading.
  StatePlace state_;
  bool is_overlay_;
  bool has_kernel_handles_;
  HandleCodec handles_;
  bool opens_handles_;
  NameIndex index_;
};

}  // namespace rdmarpc::nfsd
