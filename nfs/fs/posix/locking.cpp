// What clients keep of a file. Each lock owner has an open file description of its own, so its
// locks meet those of local processes.
#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

class DescriptionLocks final : public LockOwner {
 public:
  DescriptionLocks(Descriptor file, DescriptorQuota::Ticket ticket)
      : ticket_(std::move(ticket)), file_(std::move(file)) {}

  int set(const RangeLock& lock, std::optional<RangeLock>& conflict) override {
    if (lock.first > INT64_MAX) return 0;  // No local process can lock there.
    struct flock wanted = to_flock(lock);
    if (fcntl(file_.get(), F_OFD_SETLK, &wanted) == 0) return 0;
    if (errno != EAGAIN && errno != EACCES) return errno;
    // It may have gone since, and then its range is not known.
    if (test(lock, conflict) != 0 || !conflict)
      conflict = {lock.first, lock.last, LockType::kWrite};
    return 0;
  }

  int test(const RangeLock& lock, std::optional<RangeLock>& conflict) override {
    if (lock.first > INT64_MAX) return 0;
    struct flock found = to_flock(lock);
    if (fcntl(file_.get(), F_OFD_GETLK, &found) != 0) return errno;
    if (found.l_type == F_UNLCK) return 0;
    const auto first = static_cast<std::uint64_t>(found.l_start);
    const auto length = static_cast<std::uint64_t>(found.l_len);
    conflict = {first, length == 0 ? UINT64_MAX : first + length - 1,
                found.l_type == F_WRLCK ? LockType::kWrite : LockType::kRead};
    return 0;
  }

 private:
  static struct flock to_flock(const RangeLock& lock) {
    constexpr std::array<short, 3> kTypes{F_UNLCK, F_RDLCK, F_WRLCK};
    struct flock range{};
    range.l_type = kTypes.at(static_cast<std::size_t>(lock.type));
    range.l_whence = SEEK_SET;
    range.l_start = static_cast<off_t>(lock.first);
    range.l_len = lock.last >= INT64_MAX ? 0 : static_cast<off_t>(lock.last - lock.first + 1);
    return range;
  }

  DescriptorQuota::Ticket ticket_;
  Descriptor file_;
};

}  // namespace

int PosixFileSystem::hold(Operation& operation, const FileId& file, std::unique_ptr<Hold>& result) {
  return as_caller(operation, [&] {
    DescriptorQuota::Ticket ticket = host_->for_pins.take();
    if (!ticket) return;
    Node node = tree_.open(file);
    result = tree_.pinned().pin(node, file, std::move(ticket));
  });
}

int PosixFileSystem::make_lock_owner(Operation& operation, const FileId& file, bool writes,
                                     std::unique_ptr<LockOwner>& result) {
  return as_caller(operation, [&] {
    const Node node = tree_.open(file);
    require(node.is(S_IFREG), node.is(S_IFDIR) ? EISDIR : EINVAL);
    DescriptorQuota::Ticket ticket = host_->for_lock_owners.take();
    if (!ticket) {
      host_->log(
          LogLevel::kWarning,
          "refused a lock: each owner of locks takes a descriptor, and they have an eighth of "
          "the process's limit (LimitNOFILE, or ulimit -n)");
      throw Failure(ENOLCK);
    }
    result = std::make_unique<DescriptionLocks>(
        open_regardless(operation, node, writes ? O_RDWR : O_RDONLY), std::move(ticket));
  });
}

}  // namespace rdmarpc::nfs::posix
