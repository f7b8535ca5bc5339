// The plain values that the NFS client and the NFS server share.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace rdmarpc::nfs {

using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

/// These have the values of ftype3.
enum class FileType : std::uint8_t {
  kRegular = 1,
  kDirectory,
  kBlockDevice,
  kCharacterDevice,
  kSymlink,
  kSocket,
  kFifo,
};

struct Attributes {
  FileType type = FileType::kRegular;
  std::uint32_t mode = 0;  ///< The permission, set-id and sticky bits.
  std::uint32_t links = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::uint64_t size = 0;
  std::uint64_t used = 0;  ///< Bytes on the disk.
  std::uint64_t file_id = 0;
  Time accessed{};
  Time modified{};
  Time changed{};
};

/// What set_attributes() changes.
struct Changes {
  std::optional<std::uint32_t> mode{};
  std::optional<std::uint32_t> uid{};
  std::optional<std::uint32_t> gid{};
  std::optional<std::uint64_t> size{};
  std::optional<Time> accessed{};
  std::optional<Time> modified{};
};

/// Whom an entry of a POSIX ACL is for. These have the values of NFS_ACL and of <sys/acl.h>.
enum class AclTag : std::uint8_t {
  kOwner = 0x01,
  kUser = 0x02,
  kOwningGroup = 0x04,
  kGroup = 0x08,
  kMask = 0x10,
  kOther = 0x20,
};

struct AclEntry {
  AclTag tag = AclTag::kOther;
  std::uint32_t id = 0;           ///< With kUser and kGroup.
  std::uint32_t permissions = 0;  ///< 4 to read, 2 to write and 1 to execute.
  auto operator<=>(const AclEntry&) const = default;
};

/// Sorted. A file that has only a mode has three entries. With more, the group's bits in its mode
/// are the mask, and say nothing of the owning group.
using Acl = std::vector<AclEntry>;

inline Acl acl_of_mode(std::uint32_t mode) {
  return {{AclTag::kOwner, 0, mode >> 6 & 7},
          {AclTag::kOwningGroup, 0, mode >> 3 & 7},
          {AclTag::kOther, 0, mode & 7}};
}

}  // namespace rdmarpc::nfs
