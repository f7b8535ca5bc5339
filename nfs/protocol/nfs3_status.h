// NFS version 3's statuses, and the errno values that mean the same.
#pragma once

#include <nfs3.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace rdmarpc::nfs {

struct StatusPair {
  nfsstat3 status;
  int error;
};

/// In each direction, the first match counts.
inline constexpr auto kStatusPairs = std::to_array<StatusPair>({
    {NFS3ERR_PERM, EPERM},
    {NFS3ERR_NOENT, ENOENT},
    {NFS3ERR_IO, EIO},
    {NFS3ERR_NXIO, ENXIO},
    {NFS3ERR_ACCES, EACCES},
    {NFS3ERR_EXIST, EEXIST},
    {NFS3ERR_XDEV, EXDEV},
    {NFS3ERR_NODEV, ENODEV},
    {NFS3ERR_NOTDIR, ENOTDIR},
    {NFS3ERR_ISDIR, EISDIR},
    {NFS3ERR_INVAL, EINVAL},
    {NFS3ERR_FBIG, EFBIG},
    {NFS3ERR_NOSPC, ENOSPC},
    {NFS3ERR_ROFS, EROFS},
    {NFS3ERR_MLINK, EMLINK},
    {NFS3ERR_NAMETOOLONG, ENAMETOOLONG},
    {NFS3ERR_NOTEMPTY, ENOTEMPTY},
    {NFS3ERR_DQUOT, EDQUOT},
    {NFS3ERR_STALE, ESTALE},
    {NFS3ERR_REMOTE, EREMOTE},
    {NFS3ERR_NOTSUPP, EOPNOTSUPP},
    {NFS3ERR_SERVERFAULT, EREMOTEIO},
    {NFS3ERR_BADHANDLE, ESTALE},
    {NFS3ERR_BAD_COOKIE, ESTALE},
    {NFS3ERR_BADTYPE, EINVAL},
    {NFS3ERR_ACCES, EBUSY},
    {NFS3ERR_ACCES, ETXTBSY},
    // The client tries these again.
    {NFS3ERR_JUKEBOX, EAGAIN},
    {NFS3ERR_JUKEBOX, EMFILE},
    {NFS3ERR_JUKEBOX, ENFILE},
    {NFS3ERR_JUKEBOX, ENOMEM},
});

constexpr nfsstat3 status_for(int error) {
  const auto* const found = std::ranges::find(kStatusPairs, error, &StatusPair::error);
  return found != kStatusPairs.end() ? found->status : NFS3ERR_IO;
}

constexpr int errno_for(unsigned status) {
  const auto* const found = std::ranges::find_if(
      kStatusPairs, [&](StatusPair pair) { return static_cast<unsigned>(pair.status) == status; });
  return found != kStatusPairs.end() ? found->error : EIO;
}

}  // namespace rdmarpc::nfs
