#include "nfs/fs/posix/posix_file_system.h"

#include <sys/sysmacros.h>

#include "nfs/fs/posix/rights.h"

namespace rdmarpc::nfs::posix {
namespace {

/// A client may hold a file open that its mode no longer allows, as git does with its objects.
/// A daemon that cannot pass permission bits lends itself the bit for the moment of opening.
Descriptor open_as_owner(InodeLocks& locks, const Node& node, int flags) {
  const InodeLocks::Guard guard(locks, node);
  const mode_t mode = status_of(node.fd()).stx_mode & ALLPERMS;
  // chmod() would clear the set-gid bit for good.
  require((mode & S_ISGID) == 0 || group_member(node.status().stx_gid) != 0 ||
              node.status().stx_gid == getegid(),
          EACCES);
  const ProcPath path = node.proc_path();
  const mode_t lent = (flags != O_RDONLY ? S_IWUSR : 0) | (flags != O_WRONLY ? S_IRUSR : 0);
  require(chmod(path.c_str(), mode | lent) == 0, EACCES);
  Descriptor descriptor = node.try_open(flags);
  const int error = errno;
  checked(chmod(path.c_str(), mode));
  if (!descriptor) throw Failure(error);
  return descriptor;
}

Descriptor open_elevated(const Node& node, int flags) {
  const Elevated elevated;
  return node.try_open(flags);
}

}  // namespace

std::uint32_t Host::number_of(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  return numbers_.emplace(path, numbers_.size()).first->second;
}

OpenFiles& Host::files_on(dev_t device) {
  const std::scoped_lock lock(mutex_);
  return files_.try_emplace(device, losses, for_open_files).first->second;
}

PosixFileSystem::PosixFileSystem(std::shared_ptr<Host> host, const std::string& path,
                                 const LocalOptions& options)
    : host_(std::move(host)),
      path_(path),
      number_(host_->number_of(path)),
      tree_(path, options, {host_->secret, host_->hints, host_->for_held_files}, number_),
      files_(host_->files_on(tree_.root().device())) {}

std::optional<Metadata> PosixFileSystem::reportable_before(Node& node) const {
  if (tree_.traits().is_shared) return std::nullopt;
  return before_change(node);
}

bool PosixFileSystem::is_replaced() const {
  const Elevated elevated;
  FileStatus now{};  // From the kernel's cache, since the file system may be stuck.
  if (statx(AT_FDCWD, path_.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &now) != 0) {
    return errno == ENOENT || errno == ENOTDIR;
  }
  return makedev(now.stx_dev_major, now.stx_dev_minor) != tree_.root().device() ||
         now.stx_ino != tree_.root().inode();
}

Node PosixFileSystem::open_directory(const FileId& id) {
  Node node = tree_.open(id);
  require(node.is(S_IFDIR), ENOTDIR);
  return node;
}

std::shared_ptr<OpenFile> PosixFileSystem::open_data(const Operation& operation, const Node& node,
                                                     const FileId& id, Use use) {
  require(node.is(S_IFREG), node.is(S_IFDIR) ? EISDIR : EINVAL);
  const bool writable = use == Use::kWrite;
  const OpenFiles::Key key{number_, id.number, writable};
  std::shared_ptr<OpenFile> kept = files_.find(key, id);
  if (!kept) {
    // Most callers may simply open it, and that is then the whole check.
    if (Descriptor plain = node.try_open(writable ? O_WRONLY : O_RDONLY)) {
      return files_.add(key, id, std::move(plain));
    }
  }
  // RFC 1813, 4.4: the owner always may, and whoever may run a file may read it.
  const bool owner = node.status().stx_uid == acting_uid();
  const int write_error = !owner && writable ? node.why_denied(W_OK) : 0;
  require(write_error == 0, write_error);
  require(owner || writable || node.allows(R_OK) || may_run(node, operation.caller), EACCES);
  if (kept) return kept;
  return files_.add(key, id, open_regardless(operation, node, writable ? O_WRONLY : O_RDONLY));
}

Descriptor PosixFileSystem::open_regardless(const Operation& operation, const Node& node,
                                            int flags) {
  Descriptor descriptor = open_elevated(node, flags);
  if (!descriptor && errno == EACCES && node.status().stx_uid == acting_uid() &&
      !operation.read_only)
    return open_as_owner(host_->locks, node, flags);
  return opened(std::move(descriptor));
}

void PosixFileSystem::flush(const Node& node) {
  // NOLINTNEXTLINE(bugprone-exception-escape): fmt cannot fail to print a descriptor's number.
  const int error = host_->flushes.run(node, [&]() noexcept {
    const Descriptor descriptor =
        node.is(S_IFREG) || node.is(S_IFDIR) ? open_elevated(node, O_RDONLY) : Descriptor();
    // Links and special files cannot be opened to be flushed.
    const int flushed = descriptor ? fsync(descriptor.get()) : tree_.flush_all();
    return host_->losses.note_flush(flushed, [&] { return node.location(); });
  });
  if (error != 0) throw Failure(error);
}

}  // namespace rdmarpc::nfs::posix
