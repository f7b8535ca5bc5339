// Between the kernel's attributes and NFS's.
#pragma once

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfsd {

fattr3 to_fattr3(const Export& share, const FileStatus& status);
post_op_attr post_op(const Export& share, const FileStatus& status);
inline post_op_attr post_op(const File& file) { return post_op(file.share, file.node.status()); }

/// As post_op(), but read afresh. It follows a change, so it gives nothing rather than fail.
post_op_attr post_change(const Export& share, Node& node);

/// These two read the attributes afresh. Hold the inode's lock from one to the other. The second
/// never fails.
void note_before(File& file, wcc_data& wcc);
void note_after(File& file, wcc_data& wcc);

/// Throws Failure for values that no file can take.
void check_attributes(const sattr3& wanted);
/// Applies `wanted` as the thread's user. `data` is the file, open for writing, if a size is set.
/// If a part is refused, the parts before it are put back as `node` last saw them.
void set_attributes(const Node& node, const sattr3& wanted, const OpenFile* data);

}  // namespace rdmarpc::nfsd
