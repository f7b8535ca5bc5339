// Between the kernel's attributes and a FileSystem's.
#pragma once

#include <rdmarpc/nfs_file_system.h>

#include "nfs/fs/posix/open_files.h"

namespace rdmarpc::nfs::posix {

Metadata to_metadata(const FileStatus& status);

/// These two read the attributes afresh. Hold the inode's lock from one to the other. The second
/// counts a change, and gives nothing rather than fail.
inline Metadata before_change(Node& node) { return to_metadata(node.refresh()); }
std::optional<Metadata> after_change(Node& node);

/// Applies `wanted` as the thread's user. `data` is the file, open for writing, if a size is set.
/// If a part is refused, the parts before it are put back as `node` last saw them.
void apply_changes(const Node& node, const Changes& wanted, const OpenFile* data);

/// As in st_mode.
mode_t format_of(FileType type);

}  // namespace rdmarpc::nfs::posix
