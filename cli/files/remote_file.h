#pragma once

#include "cli/files/postponed_signals.h"
#include "cli/files/remote.h"

namespace rdmarpc::cli {

/// A name on the server.
struct RemoteName {
  nfs::Handle directory;
  std::string name;
  std::string path;  ///< For messages.
};

/// Throws unless `old` is a link, or a regular file that the caller may write. A rename would
/// replace even one that it may not.
void check_replaceable(const nfs::Mount& mount, const nfs::File& old, const std::string& path);

/// Renames `file`. A server that has restarted may have done that, and then refuse the repeat; this
/// takes that for the success that it is.
Result<> rename_once(const nfs::Mount& mount, const RemoteName& from, const RemoteName& to,
                     const nfs::File& file);

/// A new file on the server, under a temporary name until commit(). If it is destroyed before that,
/// it removes the file. Meanwhile the first signal to end the program is put off, and takes effect
/// in the destructor.
class RemoteFile {
 public:
  RemoteFile(const nfs::Mount& mount, RemoteName final);
  RemoteFile(const RemoteFile&) = delete;
  RemoteFile& operator=(const RemoteFile&) = delete;
  ~RemoteFile();

  const nfs::File& create(std::uint32_t mode);
  void create_symlink(const std::string& target);
  /// False if the server cannot give `existing` this name too.
  bool link_to(const nfs::File& existing);
  [[nodiscard]] const nfs::File& file() const { return file_; }
  void commit();
  /// Leaves the file under its temporary name, and returns that.
  const std::string& keep();

 private:
  PostponedSignals signals_;
  const nfs::Mount& mount_;
  RemoteName final_;
  std::string temporary_;
  nfs::File file_;
  bool may_exist_ = false;
};

}  // namespace rdmarpc::cli
