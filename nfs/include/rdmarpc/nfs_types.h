// The plain values that the NFS client and the NFS server share.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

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

}  // namespace rdmarpc::nfs
