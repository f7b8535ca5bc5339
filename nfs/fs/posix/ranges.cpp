// Holes, and copies that stay on the server.
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

std::size_t copy_all(int from, int to, const Transfer& transfer) {
  auto from_offset = static_cast<off_t>(transfer.from_offset);
  auto to_offset = static_cast<off_t>(transfer.to_offset);
  return put_all(transfer.count, [&](std::size_t done) {
    return copy_file_range(from, &from_offset, to, &to_offset, transfer.count - done, 0);
  });
}

}  // namespace

int PosixFileSystem::seek(Operation& operation, const FileId& file, std::uint64_t offset,
                          Content wanted, SeekResult& result) {
  return as_caller(operation, [&] {
    const Node node = tree_.open(file);
    // Nothing else uses the position of this descriptor.
    const std::shared_ptr<OpenFile> data = open_data(operation, node, file, Use::kRead);
    const int whence = wanted == Content::kData ? SEEK_DATA : SEEK_HOLE;
    result.offset =
        static_cast<std::uint64_t>(checked(lseek(data->fd(), static_cast<off_t>(offset), whence)));
    result.at_end = result.offset >= node.status().stx_size;
  });
}

int PosixFileSystem::set_space(Operation& operation, const FileId& file, std::uint64_t offset,
                               std::uint64_t count, Content wanted) {
  return as_caller(operation, [&] {
    const int mode = wanted == Content::kHole ? FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE : 0;
    std::optional<Metadata> after;
    change_data(operation, file, true, after, [&](int fd) {
      checked(fallocate(fd, mode, static_cast<off_t>(offset), static_cast<off_t>(count)));
    });
  });
}

int PosixFileSystem::copy(Operation& operation, const Transfer& transfer, WriteResult& result) {
  return as_caller(operation, [&] {
    const std::shared_ptr<OpenFile> source =
        open_data(operation, tree_.open(transfer.from), transfer.from, Use::kRead);
    result.losses = change_data(operation, transfer.to, false, result.after, [&](int fd) {
      result.count = copy_all(source->fd(), fd, transfer);
    });
  });
}

int PosixFileSystem::clone(Operation& operation, const Transfer& transfer) {
  return as_caller(operation, [&] {
    const std::shared_ptr<OpenFile> source =
        open_data(operation, tree_.open(transfer.from), transfer.from, Use::kRead);
    const file_clone_range range{source->fd(), transfer.from_offset, transfer.count,
                                 transfer.to_offset};
    std::optional<Metadata> after;
    change_data(operation, transfer.to, true, after,
                [&](int fd) { checked(ioctl(fd, FICLONERANGE, &range)); });
  });
}

}  // namespace rdmarpc::nfs::posix
