#pragma once

#include <mutex>
#include <unordered_map>

#include "nfs/fs/posix/traits.h"

namespace rdmarpc::nfs::posix {

/// The `kind` of a FileId. Clients keep these.
enum IdKind : std::uint8_t {
  kByInode,       ///< The detail is a birth time or an overlay's digest, if there is one.
  kKernelHandle,  ///< The `subkind` and the detail are the kernel's handle.
  kForThisRun,    ///< The detail starts with a digest whose key is new in each run.
  kMountPoint,    ///< See MountPoints.
};

/// Gives one tree's files their identities. For any thread; throws Failure.
class FileIds {
 public:
  FileIds(const Node& root, const Traits& traits);

  [[nodiscard]] FileId of(const Node& node) const;
  [[nodiscard]] bool has_kernel_handles() const { return has_kernel_handles_; }
  /// `mount` is any file of the file system, open for reading. Empty, with errno set, on failure.
  static Descriptor try_open(const Descriptor& mount, const FileId& id);
  /// A later file with this one's number gets another id. It never throws.
  void note_removed(std::uint64_t number);

 private:
  struct Removals {
    std::uint64_t latest = 0;  ///< Its place among all removals.
    bool is_reused = false;
  };

  [[nodiscard]] FileId for_this_run(const Node& node) const;

  const Traits& traits_;
  dev_t device_;
  bool has_kernel_handles_;
  std::array<unsigned char, 16> run_{};  ///< Random.

  // Only where inodes do not last, and the file system may not tell one file from the next.
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::uint64_t, Removals> removed_;
  std::uint64_t removals_ = 0;
};

}  // namespace rdmarpc::nfs::posix
