// A file handle: the format version (1 byte), the FileId's kind (1) and subkind (2), the export
// (4), the FileId's number (8) and detail (up to 32), and a MAC of all that (16). Numbers are
// big-endian.
#pragma once

#include <boost/container/static_vector.hpp>

#include <rdmarpc/nfs_server.h>

namespace rdmarpc::nfs::server {

inline constexpr std::size_t kMaxHandleBytes = 64;
using SignedHandle = boost::container::static_vector<std::byte, kMaxHandleBytes>;

/// The export that a handle claims to be of. Nothing if it has not our format.
std::optional<std::uint32_t> export_of(Bytes handle);

/// Makes and checks the handles of one export. For any thread.
class HandleCodec {
 public:
  /// The key depends on the root too, so that handles go stale if another directory takes `path`.
  HandleCodec(const HandleKey& key, const std::string& path, const FileId& root,
              const std::string& salt = {});

  [[nodiscard]] std::uint32_t export_id() const { return export_id_; }
  [[nodiscard]] SignedHandle encode(const FileId& id) const;
  /// Nothing unless encode() made it.
  [[nodiscard]] std::optional<FileId> decode(Bytes handle) const;

 private:
  using Mac = std::array<unsigned char, 16>;
  [[nodiscard]] Mac mac_of(Bytes content) const;

  std::uint32_t export_id_ = 0;
  std::array<unsigned char, 16> key_{};
};

}  // namespace rdmarpc::nfs::server
