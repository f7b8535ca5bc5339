// NFS version 3's statuses, and the errno values that mean the same.
#pragma once

#include <nfs3.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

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

/// Empty for NFS3_OK.
constexpr std::string_view name_of_error(nfsstat3 status) {
  constexpr auto kNames = std::to_array<std::pair<nfsstat3, std::string_view>>({
      {NFS3ERR_PERM, "NFS3ERR_PERM"},
      {NFS3ERR_NOENT, "NFS3ERR_NOENT"},
      {NFS3ERR_IO, "NFS3ERR_IO"},
      {NFS3ERR_NXIO, "NFS3ERR_NXIO"},
      {NFS3ERR_ACCES, "NFS3ERR_ACCES"},
      {NFS3ERR_EXIST, "NFS3ERR_EXIST"},
      {NFS3ERR_XDEV, "NFS3ERR_XDEV"},
      {NFS3ERR_NODEV, "NFS3ERR_NODEV"},
      {NFS3ERR_NOTDIR, "NFS3ERR_NOTDIR"},
      {NFS3ERR_ISDIR, "NFS3ERR_ISDIR"},
      {NFS3ERR_INVAL, "NFS3ERR_INVAL"},
      {NFS3ERR_FBIG, "NFS3ERR_FBIG"},
      {NFS3ERR_NOSPC, "NFS3ERR_NOSPC"},
      {NFS3ERR_ROFS, "NFS3ERR_ROFS"},
      {NFS3ERR_MLINK, "NFS3ERR_MLINK"},
      {NFS3ERR_NAMETOOLONG, "NFS3ERR_NAMETOOLONG"},
      {NFS3ERR_NOTEMPTY, "NFS3ERR_NOTEMPTY"},
      {NFS3ERR_DQUOT, "NFS3ERR_DQUOT"},
      {NFS3ERR_STALE, "NFS3ERR_STALE"},
      {NFS3ERR_REMOTE, "NFS3ERR_REMOTE"},
      {NFS3ERR_BADHANDLE, "NFS3ERR_BADHANDLE"},
      {NFS3ERR_NOT_SYNC, "NFS3ERR_NOT_SYNC"},
      {NFS3ERR_BAD_COOKIE, "NFS3ERR_BAD_COOKIE"},
      {NFS3ERR_NOTSUPP, "NFS3ERR_NOTSUPP"},
      {NFS3ERR_TOOSMALL, "NFS3ERR_TOOSMALL"},
      {NFS3ERR_SERVERFAULT, "NFS3ERR_SERVERFAULT"},
      {NFS3ERR_BADTYPE, "NFS3ERR_BADTYPE"},
      {NFS3ERR_JUKEBOX, "NFS3ERR_JUKEBOX"},
  });
  for (const auto& [known, name] : kNames) {
    if (known == status) return name;
  }
  return {};
}

}  // namespace rdmarpc::nfs
