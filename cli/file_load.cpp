#include "cli/file_load.h"

#include <fmt/format.h>

#include "cli/files/crew.h"
#include "daemon/test_program/test_file.h"
#include "proto/bytes.h"

namespace rdmarpc::cli {
namespace {

constexpr std::size_t kSingleFileBytes = 64 * kMiB;
/// Each file's content starts elsewhere in the pattern, so that none passes for another.
constexpr std::size_t kFileShiftBytes = 8;
constexpr std::size_t kFileShifts = 65521;
/// Beyond this, the files are filled one at a time.
constexpr std::size_t kSmallFileBytes = 64 * kKiB;

}  // namespace

FileSet::FileSet(const nfs::Location& location, const RemoteOptions& remote, FileOp op,
                 std::size_t count, std::size_t transfer_bytes)
    : op_(op), transfer_bytes_(transfer_bytes) {
  const nfs::Mount mount = open_mount(location, remote);
  const nfs::File given = value_or_fail(mount.find(location.path), "find", location.path);
  if (given.attributes.type == nfs::FileType::kRegular) {
    if (count > 1 || op == FileOp::kWrite || op == FileOp::kCreate)
      throw Failure(ExitCode::kUsage, "--files, write and create need a directory to work in");
    files_ = {given};
    if (op == FileOp::kStat) return;
    if (given.attributes.size == 0) throw Failure(ExitCode::kUsage, "the file is empty");
    transfer_bytes_ = std::min(transfer_bytes, given.attributes.size);
    blocks_ = given.attributes.size / transfer_bytes_;
    return;
  }
  directory_ = std::make_unique<WorkDirectory>(location, remote);
  if (op == FileOp::kCreate) return;
  if (count == 1 && transfer_bytes > 0)
    blocks_ = std::max<std::size_t>(kSingleFileBytes / transfer_bytes, 1);
  const std::size_t file_bytes = blocks_ * transfer_bytes;
  pattern_ = test_program::make_test_file(file_bytes + kFileShifts * kFileShiftBytes);
  files_.resize(count);
  Crew crew;
  for (std::size_t index = 0; index < count; ++index) {
    crew.add([&, index] {
      PostponedSignals::check();
      files_[index] = value_or_fail(
          mount.create(directory(), std::to_string(index), 0600, nfs::IfExists::kKeep),
          "make files in", location.path);
      value_or_fail(mount.write(files_[index].handle, 0, {content(index, 0).data(), file_bytes}),
                    "fill files in", location.path);
    });
    if (file_bytes > kSmallFileBytes) crew.finish();
  }
  crew.finish();
}

Bytes FileSet::content(std::size_t file, std::size_t block) const {
  if (pattern_.empty()) return {};
  return Bytes(pattern_).subspan(file % kFileShifts * kFileShiftBytes + block * transfer_bytes_,
                                 transfer_bytes_);
}

void FileSet::remove() {
  if (directory_ && !directory_->remove())
    throw Failure(ExitCode::kFailed, "the benchmark's files could not be removed");
}

FileLoad::FileLoad(EventLoop& loop, const nfs::AsyncMount& mount, FileSet& set, std::uint32_t depth,
                   std::uint32_t thread)
    : loop_(loop),
      mount_(mount),
      set_(set),
      depth_(depth),
      thread_(thread),
      buffers_(set.op() == FileOp::kRead ? set.transfer_bytes() * depth : 0),
      registrations_{mount.client().register_memory(buffers_),
                     mount.client().register_memory(set.pattern())},
      random_(thread + 1) {
  for (const nfs::File& file : set.files()) files_.push_back(mount.attach(file));
}

LoadResult FileLoad::run(const Load::Run& limits) {
  limits_ = limits;
  issued_ = 0;
  start_ = Clock::now();
  const std::size_t buffer_bytes = buffers_.size() / depth_;
  std::vector<Task<>> tasks;
  tasks.reserve(depth_);
  for (std::size_t i = 0; i < depth_; ++i)
    tasks.push_back(keep_busy(MutableBytes(buffers_).subspan(i * buffer_bytes, buffer_bytes)));
  when_all(std::move(tasks)).wait(loop_);
  if (files_.size() == 1) note(files_.front().commit().wait());
  result_.time = Clock::now() - start_;
  return std::exchange(result_, {});
}

template <typename T>
void FileLoad::note(const Result<T>& outcome) {
  if (outcome || result_.error) return;
  result_.error = outcome.error();
  mount_.client().close();  // So that the run does not wait for its other calls.
}

void FileLoad::check_read(const Result<std::size_t>& size, Bytes buffer, Bytes wanted) {
  note(size);
  if (!size) return;
  result_.bytes += *size;
  if (!wanted.empty() && !test_program::same_data(buffer.first(*size), wanted, limits_.check_all))
    result_.wrong_data = true;
}

Task<> FileLoad::keep_busy(MutableBytes buffer) {
  Clock::time_point began = Clock::now();
  while (issued_++ < limits_.calls && began - start_ < limits_.time && !result_.error &&
         !result_.wrong_data) {
    PostponedSignals::check();
    const std::size_t file = files_.size() > 1 ? random_() % files_.size() : 0;
    const std::size_t block = ++serial_ % set_.blocks();
    const std::uint64_t offset = block * set_.transfer_bytes();
    const Bytes content = set_.content(file, block);
    if (set_.op() == FileOp::kRead) {
      const Result<std::size_t> size = co_await files_[file].read(offset, buffer);
      check_read(size, buffer, content);
    } else if (set_.op() == FileOp::kWrite) {
      nfs::Pending<> write = files_.size() > 1 ? files_[file].write(offset, content)
                                               : files_[file].write_uncommitted(offset, content);
      note(co_await std::move(write));
      result_.bytes += content.size();
    } else {
      nfs::Pending<nfs::File> call =
          set_.op() == FileOp::kStat
              ? mount_.find(files_[file].file().handle)
              : mount_.create({set_.directory(), fmt::format("{}-{}", thread_, serial_)}, 0600,
                              nfs::IfExists::kKeep);
      note(co_await std::move(call));
    }
    const Clock::time_point now = Clock::now();
    result_.latencies.add(now - began);
    began = now;
  }
}

}  // namespace rdmarpc::cli
