// What `bench URL/path` does to an NFS server.
#pragma once

#include <rdmarpc/nfs_async.h>
#include <rdmarpc/task.h>

#include "cli/files/work_directory.h"
#include "cli/load.h"

namespace rdmarpc::cli {

enum class FileOp : std::uint8_t { kStat, kRead, kWrite, kCreate };

/// The files that a load works on. If the location is a regular file, that is only read. Otherwise
/// they are made in a new directory there, and removed with this.
class FileSet {
 public:
  FileSet(const nfs::Location& location, const RemoteOptions& remote, FileOp op, std::size_t count,
          std::size_t transfer_bytes);

  [[nodiscard]] FileOp op() const { return op_; }
  [[nodiscard]] std::size_t transfer_bytes() const { return transfer_bytes_; }
  [[nodiscard]] const std::vector<nfs::File>& files() const { return files_; }
  [[nodiscard]] const nfs::Handle& directory() const { return directory_->handle(); }
  /// Each file has this many transfers' worth.
  [[nodiscard]] std::size_t blocks() const { return blocks_; }
  /// What belongs in a block. Nothing for a file that is not ours.
  [[nodiscard]] Bytes content(std::size_t file, std::size_t block) const;
  /// The memory that all of that is in.
  [[nodiscard]] MutableBytes pattern() { return pattern_; }
  /// Throws unless the files have been removed.
  void remove();

 private:
  FileOp op_;
  std::size_t transfer_bytes_;
  std::size_t blocks_ = 1;
  std::vector<std::byte> pattern_;
  std::unique_ptr<WorkDirectory> directory_;
  std::vector<nfs::File> files_;
};

/// Keeps a number of operations in flight, and checks the ends of what it reads. One file is gone
/// through in order, and many at random. For the loop's thread.
class FileLoad {
 public:
  /// `thread` keeps apart the names that different loads make.
  FileLoad(EventLoop& loop, const nfs::AsyncMount& mount, FileSet& set, std::uint32_t depth,
           std::uint32_t thread);

  LoadResult run(const Load::Run& limits);

 private:
  using Clock = std::chrono::steady_clock;

  Task<> keep_busy(MutableBytes buffer);
  template <typename T>
  void note(const Result<T>& outcome);
  void check_read(const Result<std::size_t>& size, Bytes buffer, Bytes wanted);

  EventLoop& loop_;
  const nfs::AsyncMount& mount_;
  const FileSet& set_;
  std::uint32_t depth_;
  std::uint32_t thread_;
  std::vector<nfs::OpenFile> files_;
  std::vector<std::byte> buffers_;
  std::array<Registration, 2> registrations_;
  std::minstd_rand random_;
  std::uint64_t serial_ = 0;

  Load::Run limits_;
  LoadResult result_;
  Clock::time_point start_;
  std::uint64_t issued_ = 0;
};

}  // namespace rdmarpc::cli
