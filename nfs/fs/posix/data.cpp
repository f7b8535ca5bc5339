// Reading and writing. Data goes between the kernel and the buffers of the call.
#include <climits>

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

/// Fills `buffer`, unless the file ends first. Any error fails the whole, because a short read
/// would pass for the end of the file.
std::size_t read_all(int fd, MutableBytes buffer, std::uint64_t offset, std::uint64_t file_size) {
  std::size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t got =
        pread(fd, &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (checked(got) == 0) break;
    done += static_cast<std::size_t>(got);
    if (offset + done == file_size) break;  // That saves asking again, only to hear of the end.
  }
  return done;
}

std::size_t write_all(int fd, Bytes data, std::uint64_t offset) {
  return put_all(data.size(), [&](std::size_t done) {
    return pwrite(fd, &data[done], data.size() - done, static_cast<off_t>(offset + done));
  });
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
  return as_caller(operation, [&] {
    const Identity reader = identity_of(operation.caller);
    const auto read_from = [&](int fd, const FileStatus& status) {
      const MutableBytes buffer = operation.allocate(count);
      const std::size_t size = read_all(fd, buffer, offset, status.stx_size);
      result = {.data = buffer.first(size),
                .at_end = size < count || offset + size == status.stx_size ||
                          (size == 0 && offset > status.stx_size),
                .attributes = to_metadata(status)};
    };
    if (const auto checked = files_.find_readable({number_, file.number}, file, reader)) {
      return read_from(checked->file->fd(), checked->status);
    }
    const Node node = tree_.open(file);
    // A file that one call reads whole is seldom read again soon, so it is not kept open at first.
    const bool is_whole = offset == 0 && count >= node.status().stx_size && node.is(S_IFREG);
    if (is_whole && !files_.was_just_read(file.number)) {
      if (const Descriptor once = node.try_open(O_RDONLY))
        return read_from(once.get(), node.status());
    }
    const std::shared_ptr<OpenFile> data = open_data(operation, node, file, Use::kRead);
    read_from(data->fd(), node.status());
    files_.note_reader(*data, reader, node.status());
  });
}

int PosixFileSystem::write(Operation& operation, const FileId& file, std::uint64_t offset,
                           Bytes data, bool durable, WriteResult& result) {
  return as_caller(operation, [&] {
    result.losses = change_data(operation, file, durable, result.after,
                                [&](int fd) { result.count = write_all(fd, data, offset); });
  });
}

int PosixFileSystem::commit(Operation& operation, const FileId& file, CommitResult& result) {
  return as_caller(operation, [&] {
    Node node = tree_.open(file);
    require(node.is(S_IFREG), node.is(S_IFDIR) ? EISDIR : EINVAL);
    if (const auto written = files_.find({number_, file.number, true}, file)) {
      if (const int error = written->flush(host_->losses, written->failures()))
        throw Failure(error);
    } else {
      flush(node);
    }
    result.losses = host_->losses.count();
    if_possible([&] { result.after = to_metadata(node.refresh()); });
  });
}

}  // namespace rdmarpc::nfs::posix
