// LOOKUP, REMOVE, RMDIR, RENAME and LINK.

#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/directory_reader.h"
#include "nfs/server/v3/procedures.h"

namespace rdmarpc::nfsd {
namespace {

/// For a file that has lost a name. Holding `node` keeps its inode number from being reused.
void note_unlinked(Call& call, const Export& share, Node& node) {
  // Some file systems forget it at once.
  if (outcome_of([&] { node.refresh(); }) == NFS3_OK && node.status().stx_nlink > 0) return;
  share.tree.note_removed(node);
  call.shared.files.drop(share.id(), node);
}

void remove_entry(Call& call, const diropargs3& args, int flags, change3res& results) {
  File directory = call.open_directory(args.dir, Intent::kChange);
  const std::string name = checked_name(args.name);
  require(!is_dots(name), NFS3ERR_INVAL);
  std::optional<InodeLocks::Guard> guard(std::in_place, call.shared.locks, directory.node);
  note_before(directory, results.wcc);
  std::optional<Node> node = directory.share.tree.find_child(directory.node, name);
  if (node) directory.share.tree.require_movable(*node);
  checked(unlinkat(directory.node.fd(), name.c_str(), flags));
  note_after(directory, results.wcc);
  guard.reset();
  if (node) note_unlinked(call, directory.share, *node);
  call.flush(directory.share, directory.node);
}

}  // namespace

void look_up(Call& call, const diropargs3& args, LOOKUP3res& results) {
  const File directory = call.open_directory(args.dir);
  const Export& share = directory.share;
  const std::string name = checked_name(args.name);
  if (const std::optional<Node> node = share.tree.find_child(directory.node, name)) {
    share.tree.note_name(directory.node, name, *node);
    results.LOOKUP3res_u.ok = {call.handle_of(share, *node), post_op(share, node->status()),
                               post_op(directory)};
  } else {
    results.status = NFS3ERR_NOENT;
    results.LOOKUP3res_u.fail = post_op(directory);  // So that the client can cache the absence.
  }
}

void remove_file(Call& call, const diropargs3& args, change3res& results) {
  remove_entry(call, args, 0, results);
}

void remove_directory(Call& call, const diropargs3& args, change3res& results) {
  remove_entry(call, args, AT_REMOVEDIR, results);
}

void rename_entry(Call& call, const RENAME3args& args, RENAME3res& results) {
  File from = call.open_directory(args.from.dir, Intent::kChange);
  File to = call.open_directory(args.to.dir, Intent::kChange);
  require(&from.share == &to.share, NFS3ERR_XDEV);
  const Export& share = from.share;
  const std::string old_name = checked_name(args.from.name);
  const std::string new_name = checked_name(args.to.name);
  require(!is_dots(old_name) && !is_dots(new_name), NFS3ERR_INVAL);

  std::optional<InodeLocks::Guard> guard(std::in_place, call.shared.locks, from.node, to.node);
  note_before(from, results.fromdir_wcc);
  note_before(to, results.todir_wcc);

  std::optional<Node> replaced = share.tree.find_child(to.node, new_name);
  if (replaced) share.tree.require_movable(*replaced);
  share.tree.rename(from.node, old_name, to.node, new_name);
  note_after(from, results.fromdir_wcc);
  note_after(to, results.todir_wcc);
  guard.reset();

  if (replaced) note_unlinked(call, share, *replaced);
  call.flush(share, to.node);
  if (!from.node.same_as(to.node)) call.flush(share, from.node);
}

void link_file(Call& call, const LINK3args& args, LINK3res& results) {
  File file = call.open(args.file, Intent::kChange);
  File directory = call.open_directory(args.link.dir, Intent::kChange);
  require(&file.share == &directory.share, NFS3ERR_XDEV);
  require(!file.node.is(S_IFDIR), NFS3ERR_ISDIR);
  const std::string name = checked_name(args.link.name);
  {
    const InodeLocks::Guard guard(call.shared.locks, directory.node);
    note_before(directory, results.linkdir_wcc);
    // This follows only /proc's link to the node, even if the node is a symbolic link.
    checked(linkat(AT_FDCWD, file.node.proc_path().c_str(), directory.node.fd(), name.c_str(),
                   AT_SYMLINK_FOLLOW));
    file.share.tree.note_name(directory.node, name, file.node);
    note_after(directory, results.linkdir_wcc);
  }
  if (file.node.is(S_IFREG)) call.flush(file.share, file.node);
  call.flush(file.share, directory.node);
  results.attributes = post_change(file.share, file.node);
}

}  // namespace rdmarpc::nfsd
