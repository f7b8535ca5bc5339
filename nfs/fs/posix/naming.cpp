// Finding, removing and adding the names of files that exist.
#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {

int PosixFileSystem::look_up(Operation& operation, const Name& name, LookUpResult& result) {
  bool exists = false;  // Absence is common, and too slow to throw.
  const int error = as_caller(operation, [&] {
    const Node directory = open_directory(name.directory);
    const std::string text(name.text);
    const std::optional<Node> node = tree_.find_child(directory, text);
    result.directory = to_metadata(directory.status());
    if (!node) return;
    tree_.note_name(directory, text, *node);
    result.id = tree_.id_of(*node);
    result.attributes = to_metadata(node->status());
    exists = true;
  });
  return error != 0 || exists ? error : ENOENT;
}

void PosixFileSystem::note_unlinked(Node& node) {
  // Some file systems forget it at once.
  if (error_of([&] { node.refresh(); }) == 0 && node.status().stx_nlink > 0) return;
  tree_.note_removed(node);
  host_->files.drop(number_, node);
}

void PosixFileSystem::unlink(const Name& name, int flags, BeforeAndAfter& result) {
  Node directory = open_directory(name.directory);
  const std::string text(name.text);
  std::optional<InodeLocks::Guard> guard(std::in_place, host_->locks, directory);
  result.before = before_change(directory);
  std::optional<Node> node = tree_.find_child(directory, text);
  if (node) tree_.require_movable(*node);
  checked(unlinkat(directory.fd(), text.c_str(), flags));
  result.after = after_change(directory);
  guard.reset();
  if (node) note_unlinked(*node);
  flush(directory);
}

int PosixFileSystem::remove(Operation& operation, const Name& name, BeforeAndAfter& result) {
  return as_caller(operation, [&] { unlink(name, 0, result); });
}

int PosixFileSystem::remove_directory(Operation& operation, const Name& name,
                                      BeforeAndAfter& result) {
  return as_caller(operation, [&] { unlink(name, AT_REMOVEDIR, result); });
}

int PosixFileSystem::rename(Operation& operation, const Name& from, const Name& to,
                            RenameResult& result) {
  return as_caller(operation, [&] {
    Node old_directory = open_directory(from.directory);
    Node new_directory = open_directory(to.directory);
    const std::string old_name(from.text);
    const std::string new_name(to.text);

    std::optional<InodeLocks::Guard> guard(std::in_place, host_->locks, old_directory,
                                           new_directory);
    result.from_directory.before = before_change(old_directory);
    result.to_directory.before = before_change(new_directory);
    std::optional<Node> replaced = tree_.find_child(new_directory, new_name);
    if (replaced) tree_.require_movable(*replaced);
    tree_.rename(old_directory, old_name, new_directory, new_name);
    result.from_directory.after = after_change(old_directory);
    result.to_directory.after = after_change(new_directory);
    guard.reset();

    if (replaced) note_unlinked(*replaced);
    flush(new_directory);
    if (!old_directory.same_as(new_directory)) flush(old_directory);
  });
}

int PosixFileSystem::link(Operation& operation, const FileId& file, const Name& name,
                          LinkResult& result) {
  return as_caller(operation, [&] {
    Node node = tree_.open(file);
    Node directory = open_directory(name.directory);
    require(!node.is(S_IFDIR), EISDIR);
    const std::string text(name.text);
    {
      const InodeLocks::Guard guard(host_->locks, directory);
      result.directory.before = before_change(directory);
      // This follows only /proc's link to the node, even if the node is a symbolic link.
      checked(linkat(AT_FDCWD, node.proc_path().c_str(), directory.fd(), text.c_str(),
                     AT_SYMLINK_FOLLOW));
      tree_.note_name(directory, text, node);
      result.directory.after = after_change(directory);
    }
    if (node.is(S_IFREG)) flush(node);
    flush(directory);
    result.attributes = after_change(node);
  });
}

}  // namespace rdmarpc::nfs::posix
