// NFS version 4's statuses, and the errno values that mean the same.
#pragma once

#include <nfs4.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

namespace rdmarpc::nfs::v4 {

constexpr nfsstat4 status_of_errno(int error) {
  constexpr auto kPairs = std::to_array<std::pair<int, nfsstat4>>({
      {0, NFS4_OK},
      {EPERM, NFS4ERR_PERM},
      {ENOENT, NFS4ERR_NOENT},
      {ENXIO, NFS4ERR_NXIO},
      {EACCES, NFS4ERR_ACCESS},
      {EBUSY, NFS4ERR_ACCESS},
      {ETXTBSY, NFS4ERR_ACCESS},
      {EEXIST, NFS4ERR_EXIST},
      {EXDEV, NFS4ERR_XDEV},
      {ENOTDIR, NFS4ERR_NOTDIR},
      {EISDIR, NFS4ERR_ISDIR},
      {EINVAL, NFS4ERR_INVAL},
      {EFBIG, NFS4ERR_FBIG},
      {ENOSPC, NFS4ERR_NOSPC},
      {ENOLCK, NFS4ERR_NOSPC},
      {EROFS, NFS4ERR_ROFS},
      {EMLINK, NFS4ERR_MLINK},
      {ENAMETOOLONG, NFS4ERR_NAMETOOLONG},
      {ENOTEMPTY, NFS4ERR_NOTEMPTY},
      {EDQUOT, NFS4ERR_DQUOT},
      {ESTALE, NFS4ERR_STALE},
      {ESPIPE, NFS4ERR_BAD_COOKIE},
      {EOPNOTSUPP, NFS4ERR_NOTSUPP},
      {ENOTTY, NFS4ERR_NOTSUPP},
      {ENODATA, NFS4ERR_NOXATTR},
      {E2BIG, NFS4ERR_XATTR2BIG},
      // The client tries these again.
      {EAGAIN, NFS4ERR_DELAY},
      {EMFILE, NFS4ERR_DELAY},
      {ENFILE, NFS4ERR_DELAY},
      {ENOMEM, NFS4ERR_DELAY},
  });
  for (const auto& [known, status] : kPairs) {
    if (known == error) return status;
  }
  return NFS4ERR_IO;
}

/// For an export's statistics. Empty for a status that is an answer and no error, such as a lock
/// that is denied, and for those that are about sessions.
constexpr std::string_view counted_name(nfsstat4 status) {
  constexpr auto kNames = std::to_array<std::pair<nfsstat4, std::string_view>>({
      {NFS4ERR_PERM, "NFS4ERR_PERM"},
      {NFS4ERR_NOENT, "NFS4ERR_NOENT"},
      {NFS4ERR_IO, "NFS4ERR_IO"},
      {NFS4ERR_ACCESS, "NFS4ERR_ACCESS"},
      {NFS4ERR_EXIST, "NFS4ERR_EXIST"},
      {NFS4ERR_XDEV, "NFS4ERR_XDEV"},
      {NFS4ERR_NOTDIR, "NFS4ERR_NOTDIR"},
      {NFS4ERR_ISDIR, "NFS4ERR_ISDIR"},
      {NFS4ERR_INVAL, "NFS4ERR_INVAL"},
      {NFS4ERR_FBIG, "NFS4ERR_FBIG"},
      {NFS4ERR_NOSPC, "NFS4ERR_NOSPC"},
      {NFS4ERR_ROFS, "NFS4ERR_ROFS"},
      {NFS4ERR_MLINK, "NFS4ERR_MLINK"},
      {NFS4ERR_NAMETOOLONG, "NFS4ERR_NAMETOOLONG"},
      {NFS4ERR_NOTEMPTY, "NFS4ERR_NOTEMPTY"},
      {NFS4ERR_DQUOT, "NFS4ERR_DQUOT"},
      {NFS4ERR_STALE, "NFS4ERR_STALE"},
      {NFS4ERR_BADHANDLE, "NFS4ERR_BADHANDLE"},
      {NFS4ERR_BAD_COOKIE, "NFS4ERR_BAD_COOKIE"},
      {NFS4ERR_NOTSUPP, "NFS4ERR_NOTSUPP"},
      {NFS4ERR_TOOSMALL, "NFS4ERR_TOOSMALL"},
      {NFS4ERR_SERVERFAULT, "NFS4ERR_SERVERFAULT"},
      {NFS4ERR_BADTYPE, "NFS4ERR_BADTYPE"},
      {NFS4ERR_DELAY, "NFS4ERR_DELAY"},
      {NFS4ERR_EXPIRED, "NFS4ERR_EXPIRED"},
      {NFS4ERR_LOCKED, "NFS4ERR_LOCKED"},
      {NFS4ERR_GRACE, "NFS4ERR_GRACE"},
      {NFS4ERR_SHARE_DENIED, "NFS4ERR_SHARE_DENIED"},
      {NFS4ERR_BAD_STATEID, "NFS4ERR_BAD_STATEID"},
      {NFS4ERR_SYMLINK, "NFS4ERR_SYMLINK"},
      {NFS4ERR_ATTRNOTSUPP, "NFS4ERR_ATTRNOTSUPP"},
      {NFS4ERR_NO_GRACE, "NFS4ERR_NO_GRACE"},
      {NFS4ERR_RECLAIM_CONFLICT, "NFS4ERR_RECLAIM_CONFLICT"},
      {NFS4ERR_BADXDR, "NFS4ERR_BADXDR"},
      {NFS4ERR_OPENMODE, "NFS4ERR_OPENMODE"},
      {NFS4ERR_BADOWNER, "NFS4ERR_BADOWNER"},
      {NFS4ERR_BADNAME, "NFS4ERR_BADNAME"},
      {NFS4ERR_REP_TOO_BIG, "NFS4ERR_REP_TOO_BIG"},
      {NFS4ERR_WRONG_TYPE, "NFS4ERR_WRONG_TYPE"},
      {NFS4ERR_XATTR2BIG, "NFS4ERR_XATTR2BIG"},
  });
  for (const auto& [known, name] : kNames) {
    if (known == status) return name;
  }
  return {};
}

}  // namespace rdmarpc::nfs::v4
