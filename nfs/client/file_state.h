#pragma once

#include "nfs/client/calls.h"

namespace rdmarpc::nfs::detail {

/// What the copies of an OpenFile share: above all, its uncommitted writes. For any thread.
class FileState {
 public:
  FileState(std::shared_ptr<MountCore> mount, File file)
      : mount_(std::move(mount)), file_(std::move(file)) {}

  [[nodiscard]] const std::shared_ptr<MountCore>& mount() const { return mount_; }
  [[nodiscard]] const File& file() const { return file_; }

  // These take their memory from the job's lists.
  Step<Value> read(Job& job, std::uint64_t offset);
  Step<Value> write(Job& job, std::uint64_t offset, bool commits);
  Step<Value> commit(Job& job);
  Step<Value> close(Job& job);

 private:
  class Change;

  /// Whether uncommitted data lies there. That must be committed first: the server may have lost
  /// it, and writing it again would undo a later write.
  bool is_unsettled(std::uint64_t offset, std::size_t size);
  Step<> settle(Job& job);
  void end_commit(const Result<>& outcome);
  void check_open() const;

  std::shared_ptr<MountCore> mount_;
  File file_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> has_writes_ = false;  ///< In either list.
  std::atomic<bool> is_committing_ = false;

  std::mutex mutex_;  ///< For the rest.
  std::vector<Written> uncommitted_;
  std::vector<Written> committing_;
  std::uint64_t written_end_ = 0;  ///< Nothing in those lies beyond this.
  std::size_t changes_in_progress_ = 0;
  std::optional<Error> loss_;
};

}  // namespace rdmarpc::nfs::detail
