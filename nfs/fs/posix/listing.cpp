// A cookie is the file system's own offset where that is stable, so a page costs the same wherever
// it starts. Every cookie stays valid across a restart.
#include "nfs/fs/posix/directory_reader.h"
#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

void add_details(Tree& tree, const Node& directory, DirectoryEntry& entry) try {
  const Node node = tree.child(directory, std::string(entry.name));
  entry.id = tree.id_of(node);
  entry.number = node.status().file_id;
  entry.attributes = to_metadata(node.status());
} catch (const Failure& failure) {
  if (is_shortage(failure.error())) throw;  // So that kept files make room.
  // It has gone, is a mount point, or is not the caller's to see. The name is still listed.
}

}  // namespace

int PosixFileSystem::list(Operation& operation, const FileId& directory, std::uint64_t cookie,
                          Listing& result) {
  // `cookie` follows the page, so that a try after a shortage goes on where the last one stopped.
  return as_caller(operation, [&] {
    if (const auto covered = tree_.mount_points().find(directory)) {
      require(!covered->is_subvolume, EACCES);
      result.directory = covered->attributes;
      result.at_end = true;
      return;
    }
    const Node node = open_directory(directory);
    if (!result.directory) result.directory = to_metadata(node.status());
    const auto add = [&](DirectoryEntry entry) {
      if (tree_.hides(node, entry)) return true;
      if (entry.name == ".." && node.same_as(tree_.root())) entry.number = node.status().file_id;
      if (result.wants_details) add_details(tree_, node, entry);
      if (!result.add(entry)) return false;
      cookie = entry.cookie;
      return true;
    };
    if (!tree_.traits().has_stable_offsets) {
      const auto stretch = host_->listings.after(node, cookie);
      for (const SortedListings::Entry& found : stretch->entries) {
        if (found.cookie > cookie && !add({found.name, found.inode, found.cookie})) return;
      }
      result.at_end = stretch->is_last;
      return;
    }
    DirectoryReader reader(node, cookie);
    while (const dirent* const found = reader.next()) {
      if (!add({found->d_name, found->d_ino, static_cast<std::uint64_t>(found->d_off)})) return;
    }
    result.at_end = true;
  });
}

}  // namespace rdmarpc::nfs::posix
