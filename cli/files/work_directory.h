#pragma once

#include "cli/files/postponed_signals.h"
#include "cli/files/remote.h"

namespace rdmarpc::cli {

/// A new directory on the server, which is removed with the files in it, even if a signal ends the
/// program.
class WorkDirectory {
 public:
  /// Makes it inside the location's path.
  WorkDirectory(const nfs::Location& parent, const RemoteOptions& options);
  WorkDirectory(const WorkDirectory&) = delete;
  WorkDirectory& operator=(const WorkDirectory&) = delete;
  ~WorkDirectory();

  [[nodiscard]] const nfs::Handle& handle() const { return handle_; }
  /// Tries once. If that fails, it tells the user what is left, and returns false.
  bool remove();

 private:
  [[nodiscard]] Result<> remove_all() const;

  nfs::Mount mount_;
  nfs::Handle parent_;
  PostponedSignals signals_;  ///< Only from here on is there anything to remove.
  std::string name_;
  std::string path_;  ///< For messages.
  nfs::Handle handle_;
  bool exists_ = true;
};

}  // namespace rdmarpc::cli
