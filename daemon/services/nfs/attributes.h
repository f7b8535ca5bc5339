// Between the kernel's attributes and NFS's.
#pragma once

#include "daemon/services/nfs/call.h"

namespace rdmarpc::nfsd {

fattr3 to_fattr3(const Export& share, const FileStatus& status);
post_op_attr post_op(const Export& share, const FileStatus& status);
inline post_op_attr post_op(const File& file) { return post_op(file.share, file.node.status()); }

/// These two read the attributes afresh. Hold the inode's lock from one to the other.
void note_before(File& file, wcc_data& wcc);
void note_after(File& file, wcc_data& wcc);

/// Applies `wanted` as the thread's user. `data` is the file, open for writing, if a size is set.
void set_attributes(const Node& node, const sattr3& wanted, const OpenFile* data);

}  // namespace rdmarpc::nfsd
