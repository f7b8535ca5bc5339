// Finding, removing and adding the names of files that exist.
#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

/// These two return whether the name exists.
bool look_up_at_mount_point(Tree& tree, const MountPoints::Covered& covered, std::string_view name,
                            LookUpResult& result) {
  require(!covered.is_closed, EACCES);
  result.directory = covered.attributes;
  if (name == ".") result = {covered.id, covered.attributes};
  if (name != "..") return name == ".";
  const std::size_t slash = covered.path.rfind('/');
  const std::string above = slash == std::string::npos ? "." : covered.path.substr(0, slash);
  const Node parent = tree.root().adopt(opened(tree.root().try_descend(above.c_str())));
  result = {tree.id_of(parent), to_metadata(parent.status())};
  return true;
}

bool look_up_in(Tree& tree, const Node& directory, const std::string& name,
                LookUpResult& result) try {
  result.directory = to_metadata(directory.status());
  std::optional<Node> node = tree.find_child(directory, name);
  if (!node) return false;
  tree.note_name(directory, name, *node);
  result.id = tree.hand_out(*node);
  result.attributes = to_metadata(node->status());
  return true;
} catch (const AtMountPoint&) {
  require(name != "..", EACCES);
  MountPoints::Covered covered = tree.mount_points().at(directory, name);
  result = {covered.id, covered.attributes, result.directory, std::move(covered.path)};
  return true;
}

}  // namespace

int PosixFileSystem::look_up(Operation& operation, const Name& name, LookUpResult& result) {
  bool exists = false;  // Absence is common, and too slow to throw.
  const int error = as_caller(operation, [&] {
    const auto covered = tree_.mount_points().find(name.directory);
    exists =
        covered ? look_up_at_mount_point(tree_, *covered, name.text, result)
                : look_up_in(tree_, open_directory(name.directory), std::string(name.text), result);
  });
  return error != 0 || exists ? error : ENOENT;
}

void PosixFileSystem::prepare_unlink(const Node& node) {
  tree_.require_movable(node);
  // libfuse would keep an open file under another name, which stops its directory's removal.
  if (tree_.traits().is_fuse) files_.close(number_, node);
}

void PosixFileSystem::note_unlinked(Node& node) {
  // Some file systems forget it at once. FUSE may do so even if it has other names.
  const bool had_other_names = node.is(S_IFREG) && node.status().stx_nlink > 1;
  const bool is_known = error_of([&] { node.note_change(); }) == 0;
  if (is_known ? node.status().stx_nlink > 0 : had_other_names) return;
  tree_.note_removed(node.number());
  files_.drop(number_, node);
}

void PosixFileSystem::unlink(const Name& name, int flags, BeforeAndAfter& result) {
  Node directory = open_directory(name.directory);
  const std::string text(name.text);
  std::optional<InodeLocks::Guard> guard(std::in_place, host_->locks, directory);
  result.before = reportable_before(directory);
  std::optional<Node> node = tree_.find_child(directory, text);
  if (node) prepare_unlink(*node);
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
    result.from_directory.before = reportable_before(old_directory);
    result.to_directory.before = reportable_before(new_directory);
    std::optional<Node> replaced = tree_.find_child(new_directory, new_name);
    if (replaced) prepare_unlink(*replaced);
    Node moved = tree_.rename(old_directory, old_name, new_directory, new_name);
    if (replaced && replaced->same_as(moved)) {  // Nothing has happened.
      result.from_directory.after = to_metadata(old_directory.status());
      result.to_directory.after = to_metadata(new_directory.status());
      return;
    }
    after_change(moved);
    result.from_directory.after = after_change(old_directory);
    result.to_directory.after = old_directory.same_as(new_directory) ? result.from_directory.after
                                                                     : after_change(new_directory);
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
      result.directory.before = reportable_before(directory);
      // This follows only /proc's link to the node, even if the node is a symbolic link.
      checked(linkat(AT_FDCWD, node.proc_path().c_str(), directory.fd(), text.c_str(),
                     AT_SYMLINK_FOLLOW));
      tree_.note_name(directory, text, node);
      result.directory.after = after_change(directory);
    }
    if (node.is(S_IFREG)) flush(node);
    flush(directory);
    // libfuse gives each name an inode of its own, so the kernel has the old count of links.
    if (FileStatus fresh{}; tree_.traits().is_fuse)
      statx(node.fd(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_NLINK, &fresh);
    result.attributes = after_change(node);
  });
}

}  // namespace rdmarpc::nfs::posix
