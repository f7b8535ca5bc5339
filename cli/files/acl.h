// POSIX ACLs, with which cp sees to it that nobody gains access by a copy.
#pragma once

#include <rdmarpc/nfs.h>

#include <filesystem>

namespace rdmarpc::cli {

/// The widest mode that gives nobody more than the ACL does.
std::uint32_t mode_within(const nfs::Acl& acl);
/// For a file that changes its group: neither the old group's members nor the new one's gain.
nfs::Acl for_another_group(nfs::Acl acl);

/// Of a local file that has `mode`. Throws Failure.
nfs::Acl read_acl(const std::filesystem::path& path, std::uint32_t mode);
/// Sets the mode too, and drops what the file has inherited. `path` is for the Failure's message.
void write_acl(int fd, const nfs::Acl& acl, const std::filesystem::path& path);

}  // namespace rdmarpc::cli
