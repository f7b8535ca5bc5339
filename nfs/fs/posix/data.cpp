// Reading and writing. Data goes between the kernel and the buffers of the call.
#include <sys/uio.h>

#include <climits>

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

/// Fills `buffer`, unless the file ends first. Any error fails the whole, because a short read
/// would pass for the end of the file.
std::size_t read_all(int fd, MutableBytes buffer, std::uint64_t offset) {
  std::size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t got =
        pread(fd, &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (checked(got) == 0) break;
    done += static_cast<std::size_t>(got);
  }
  return done;
}

/// Returns how much was written. An error after some progress is left for the next call to meet.
std::size_t write_all(int fd, Bytes data, std::uint64_t offset) {
  std::size_t done = 0;
  while (done < data.size()) {
    const ssize_t put =
        pwrite(fd, &data[done], data.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0 && done == 0) fail_with_errno();
    if (put <= 0) break;
    done += static_cast<std::size_t>(put);
  }
  return done;
}

}  // namespace

int PosixFileSystem::read_link(Operation& operation, const FileId& link, ReadResult& result) {
  return as_caller(operation, [&] {
    const Node node = tree_.open(link);
    require(node.is(S_IFLNK), EINVAL);
    const MutableBytes buffer = operation.allocate(PATH_MAX);
    const auto size = static_cast<std::size_t>(
        checked(readlinkat(node.fd(), "", reinterpret_cast<char*>(buffer.data()), buffer.size())));
    require(size < PATH_MAX, ENAMETOOLONG);
    result = {.data = buffer.first(size), .attributes = to_metadata(node.status())};
  });
}

int PosixFileSystem::read(Operation& operation, const FileId& file, std::uint64_t offset,
                          std::size_t count, ReadResult& result) {
  if (!operation.may_wait) {
    bool is_done = false;
    // After an error, the worker meets it again, and answers.
    if_possible([&] { is_done = read_cached(operation, file, offset, count, result); });
    return is_done ? 0 : EAGAIN;
  }
  return as_caller(operation, [&] {
    const Node node = tree_.open(file);
    const std::shared_ptr<OpenFile> data = open_data(operation, node, file, Use::kRead);
    const FileStatus& status = node.status();
    const MutableBytes buffer = operation.allocate(count);
    const std::size_t size = read_all(data->fd(), buffer, offset);
    result = {.data = buffer.first(size),
              .at_end = size < count || offset + size == status.stx_size ||
                        (size == 0 && offset > status.stx_size),
              .attributes = to_metadata(status)};
    host_->files.note_reader(*data, identity_of(operation.caller), status);
  });
}

bool PosixFileSystem::read_cached(Operation& operation, const FileId& file, std::uint64_t offset,
                                  std::size_t count, ReadResult& result) {
  const std::optional<OpenFiles::Readable> readable = host_->files.find_readable(
      {number_, file.number, false}, file, identity_of(operation.caller));
  if (!readable || offset >= readable->status.stx_size) return false;

  const std::uint64_t rest = readable->status.stx_size - offset;
  const MutableBytes buffer = operation.allocate(std::min<std::uint64_t>(count, rest));
  const iovec piece{buffer.data(), buffer.size()};
  const ssize_t size =
      preadv2(readable->file->fd(), &piece, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  if (size < 0 && errno == EOPNOTSUPP) readable->file->refuse_shortcuts();
  if (std::cmp_not_equal(size, buffer.size())) return false;
  result = {buffer, buffer.size() == rest, to_metadata(readable->status)};
  return true;
}

int PosixFileSystem::write(Operation& operation, const FileId& file, std::uint64_t offset,
                           Bytes data, bool durable, WriteResult& result) {
  return as_caller(operation, [&] {
    Node node = tree_.open(file);
    const std::shared_ptr<OpenFile> target = open_data(operation, node, file, Use::kWrite);
    // Both from before the write, so that a flush that fails meanwhile counts against it.
    result.losses = host_->losses.count();
    const std::uint64_t failures = target->failures();
    {
      const InodeLocks::Guard guard(host_->locks, node);
      result.count = write_all(target->fd(), data, offset);
      target->mark_dirty();
      result.after = after_change(node);
    }
    if (!durable) return;
    if (const int error = target->flush(host_->losses, failures)) throw Failure(error);
  });
}

int PosixFileSystem::commit(Operation& operation, const FileId& file, CommitResult& result) {
  return as_caller(operation, [&] {
    Node node = tree_.open(file);
    require(node.is(S_IFREG), node.is(S_IFDIR) ? EISDIR : EINVAL);
    if (const auto written = host_->files.find({number_, file.number, true}, file)) {
      if (const int error = written->flush(host_->losses, written->failures()))
        throw Failure(error);
    } else {
      flush(node);
    }
    result = {host_->losses.count(), after_change(node)};
  });
}

}  // namespace rdmarpc::nfs::posix
