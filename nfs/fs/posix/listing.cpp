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

/// False if the page is full. `cookie` follows the page, so that a try after a shortage goes on
/// where the last one stopped.
bool add_entry(Tree& tree, const Node& directory, DirectoryEntry entry, std::uint64_t& cookie,
               Listing& page) {
  if (tree.hides(directory, entry)) return true;
  if (entry.name == ".." && directory.same_as(tree.root()))
    entry.number = directory.status().file_id;
  if (page.wants_details) add_details(tree, directory, entry);
  if (!page.add(entry)) return false;
  cookie = entry.cookie;
  return true;
}

void list_by_offset(Tree& tree, const Node& directory, std::uint64_t& cookie, Listing& page) {
  DirectoryReader reader(directory, cookie);
  while (const dirent* const found = reader.next()) {
    const DirectoryEntry entry{found->d_name, found->d_ino,
                               static_cast<std::uint64_t>(found->d_off)};
    if (!add_entry(tree, directory, entry, cookie, page)) return;
  }
  page.at_end = true;
}

void list_by_hash(Tree& tree, SortedListings& listings, const Node& directory,
                  std::uint64_t& cookie, Listing& page) {
  const auto stretch = listings.after(directory, cookie);
  for (const SortedListings::Entry& found : stretch->entries) {
    if (found.cookie <= cookie) continue;
    if (!add_entry(tree, directory, {found.name, found.inode, found.cookie}, cookie, page)) return;
  }
  page.at_end = stretch->is_last;
}

}  // namespace

int PosixFileSystem::list(Operation& operation, const FileId& directory, std::uint64_t cookie,
                          Listing& result) {
  return as_caller(operation, [&] {
    if (const auto covered = tree_.mount_points().find(directory)) {
      require(!covered->is_closed, EACCES);
      result.directory = covered->attributes;
      result.at_end = true;
      return;
    }
    const Node node = open_directory(directory);
    if (!result.directory) result.directory = to_metadata(node.status());
    if (tree_.traits().has_stable_offsets) return list_by_offset(tree_, node, cookie, result);
    list_by_hash(tree_, host_->listings, node, cookie, result);
  });
}

}  // namespace rdmarpc::nfs::posix
