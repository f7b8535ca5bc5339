#pragma once

#include "cli/files/files.h"
#include "cli/files/remote_file.h"

namespace rdmarpc::cli {

/// Where a file has data. The rest of it is holes.
struct Layout {
  std::vector<Extent> extents{};
  std::uint64_t size = 0;
};

/// Gives a regular file on the server new content, so that nobody gains access to it.
///
/// A mode does not show whether a file has an ACL, which may give the group less than its bits say,
/// and a named user less than the others. So a new file takes the old one's name only if it can be
/// given that ACL, or is private. Otherwise the old file stays, and is overwritten.
class Replacement {
 public:
  /// The mode that the new file must be made with.
  static constexpr std::uint32_t kStagingMode = S_IRUSR | S_IWUSR;

  /// Throws unless the file can be replaced.
  Replacement(const nfs::Mount& mount, RemoteName name, const nfs::File& old);

  /// `staged` has all the new content, on the server's disk.
  /// Returns the handle of the file that then has the name.
  nfs::Handle finish(RemoteFile& staged, const Layout& layout);

 private:
  void examine(const nfs::File& old);
  void give_permissions(const nfs::File& made, nfs::Acl acl) const;
  void overwrite(RemoteFile& staged, const Layout& layout) const;
  [[nodiscard]] Result<> copy_data(const nfs::Handle& from, const Layout& layout) const;
  [[noreturn]] void refuse(std::string why) const;

  const nfs::Mount& mount_;
  RemoteName name_;
  nfs::File old_;
  std::optional<nfs::Acl> acl_;  ///< Nothing if the server does not tell.
};

}  // namespace rdmarpc::cli
