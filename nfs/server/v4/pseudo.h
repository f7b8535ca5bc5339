// The pseudo file system (RFC 5661, 7.3): the directories that lead to the exports. Each client has
// its own, with only the exports that admit it.
//
// The handle of such a directory is 0x80, three zeros, and BLAKE2b-128 of its path. It needs no
// MAC, since it is good only for a client that could walk there.
#pragma once

#include <set>

#include "nfs/server/exports/exports.h"
#include "nfs/server/v4/values.h"

namespace rdmarpc::nfs::v4 {

/// What a file handle names.
struct Place {
  server::SignedHandle handle{};                ///< Empty if there is none.
  const server::ServedExport* share = nullptr;  ///< Null in the pseudo file system.
  FileId id{};                                  ///< In an export.
  std::string path{};                           ///< In the pseudo file system.
  std::optional<stateid4> stateid{};            ///< The current one (RFC 5661, 16.2.3.1.2).

  [[nodiscard]] Bytes handle_bytes() const { return {handle.data(), handle.size()}; }
};

inline Place place_in(const server::ServedExport& share, const FileId& id) {
  return {share.handles.encode(id), &share, id};
}

/// For one call. It asks no disk, but may wait for the resolver. Its functions throw Refusal.
class PseudoFileSystem {
 public:
  PseudoFileSystem(const server::Exports& exports, const Request& request)
      : exports_(exports), request_(request) {}

  static bool has_format(Bytes handle);
  /// The file id of the directory at this path, which an export's root is mounted on too.
  static std::uint64_t number_of(const std::string& path);

  [[nodiscard]] Place root() const;
  /// An export's root or a directory on the way to one. Nothing if the caller sees neither there.
  [[nodiscard]] std::optional<Place> at(const std::string& path) const;
  /// The same, but the log says why the caller sees nothing.
  [[nodiscard]] Place enter(const std::string& path) const;
  [[nodiscard]] Place open(Bytes handle) const;
  [[nodiscard]] std::set<std::string> names_in(const std::string& path) const;
  [[nodiscard]] Metadata attributes(const std::string& path) const;
  [[nodiscard]] bool sees(const server::ServedExport& share) const;

 private:
  const server::Exports& exports_;
  const Request& request_;
};

}  // namespace rdmarpc::nfs::v4
