#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <memory>
#include <string>

#include "nfs/fs/posix/failure.h"

namespace rdmarpc::nfs::posix {

struct FileStatus : statx {
  /// The inode number that clients see, which is unique in its tree.
  std::uint64_t file_id = 0;
  std::uint64_t change = 0;  ///< See ChangeTable.
};

/// Throws Failure.
FileStatus status_of(int descriptor);

/// The name of a descriptor in /proc. It allocates nothing, so making one cannot fail.
class ProcPath {
 public:
  explicit ProcPath(int descriptor);
  [[nodiscard]] const char* c_str() const { return text_.data(); }

 private:
  std::array<char, 32> text_{};
};

/// What tells the files of one tree apart.
enum class Numbering : std::uint8_t {
  kByInode,
  kByLayerAndInode,  ///< An overlay's layers can each have inode numbers of their own.
  kByKernelHandle,   ///< FUSE's inode numbers need not mean anything.
};

/// A file of any type, held by a descriptor that gives no access, so that holding it never opens a
/// device or a pipe. Its functions act as the thread does, and throw Failure.
class Node {
 public:
  explicit Node(Descriptor descriptor) : Node(std::move(descriptor), Numbering::kByInode, 0) {}
  /// For a tree's root, and so for all that it adopts.
  void number_tree(Numbering numbering) {
    *this = Node(std::move(descriptor_), numbering, device());
  }
  /// Another file of the same tree.
  [[nodiscard]] Node adopt(Descriptor descriptor) const {
    return {std::move(descriptor), numbering_, home_};
  }

  [[nodiscard]] int fd() const { return shared_ ? shared_->get() : descriptor_.get(); }
  /// Lets its descriptor outlive it, which saves making a second one.
  std::shared_ptr<const Descriptor> share() {
    if (!shared_) shared_ = std::make_shared<const Descriptor>(std::move(descriptor_));
    return shared_;
  }
  /// As of the last refresh().
  [[nodiscard]] const FileStatus& status() const { return status_; }
  const FileStatus& refresh();
  /// The same for a file that this thread has just changed.
  const FileStatus& note_change();
  [[nodiscard]] std::uint64_t inode() const { return status_.stx_ino; }
  /// Of its FileId.
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] dev_t device() const;
  [[nodiscard]] bool is(mode_t type) const { return (status_.stx_mode & S_IFMT) == type; }
  [[nodiscard]] bool same_as(const Node& other) const {
    return inode() == other.inode() && device() == other.device();
  }

  /// For the system calls that take no such descriptor.
  [[nodiscard]] ProcPath proc_path() const { return ProcPath(fd()); }
  /// Where the kernel last saw it. Empty if that is too long to tell.
  [[nodiscard]] std::string location() const;
  /// `access` is of R_OK, W_OK and X_OK.
  [[nodiscard]] bool allows(int access) const { return why_denied(access) == 0; }
  /// The same as an errno, or 0.
  [[nodiscard]] int why_denied(int access) const;
  /// Empty, with errno set, on failure.
  [[nodiscard]] Descriptor try_open(int flags) const;
  /// The same for a path below this directory. It follows no link, and crosses no mount.
  [[nodiscard]] Descriptor try_descend(const char* path) const;

 private:
  Node(Descriptor descriptor, Numbering numbering, dev_t home);

  Descriptor descriptor_;  ///< Until it is shared.
  std::shared_ptr<const Descriptor> shared_;
  Numbering numbering_;
  dev_t home_;  ///< The device of the tree's root.
  std::uint64_t number_ = 0;
  FileStatus status_;
};

/// Throws the reason, if `descriptor` is empty.
inline Descriptor opened(Descriptor descriptor) {
  checked(descriptor.get());
  return descriptor;
}

}  // namespace rdmarpc::nfs::posix
