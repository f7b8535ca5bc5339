// A file handle: the format version (1 byte), the kind of the identity (1), the kernel's handle
// type (2), the export (4), the inode number (8), the rest of the identity (up to 32), and a MAC of
// all that (16). Numbers are big-endian.
#pragma once

#include <nfs3.h>

#include <array>
#include <boost/container/static_vector.hpp>
#include <optional>

#include <rdmarpc/xdr.h>

#include "nfs/fs/posix/secret_place.h"

namespace rdmarpc::nfsd {

/// Names one file of a file system for its whole life, and no later file.
struct FileId {
  enum class Kind : std::uint8_t { kInodeNumber, kKernelHandle };
  static constexpr std::size_t kMaxDetail = 32;

  Kind kind = Kind::kInodeNumber;
  std::uint16_t handle_type = 0;
  std::uint64_t inode = 0;
  boost::container::static_vector<std::byte, kMaxDetail> detail{};

  friend bool operator==(const FileId&, const FileId&) = default;
};

using Handle = boost::container::static_vector<std::byte, NFS3_FHSIZE>;

/// The export that a handle claims to be of. Nothing if it has not our format.
std::optional<std::uint32_t> export_of(Bytes handle);

/// Makes and checks the handles of one export. For any thread.
class HandleCodec {
 public:
  /// The key depends on the root too, so that handles go stale if another directory takes `path`.
  HandleCodec(const State& state, const std::string& path, const FileId& root);

  [[nodiscard]] std::uint32_t export_id() const { return export_id_; }
  [[nodiscard]] Handle encode(const FileId& id) const;
  /// Nothing unless encode() made it.
  [[nodiscard]] std::optional<FileId> decode(Bytes handle) const;

 private:
  using Mac = std::array<unsigned char, 16>;
  [[nodiscard]] Mac mac_of(Bytes content) const;

  std::uint32_t export_id_ = 0;
  std::array<unsigned char, 16> key_{};
};

}  // namespace rdmarpc::nfsd
