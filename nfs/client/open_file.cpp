// Opening files, and the operations on open ones.
#include <fmt/format.h>

#include "nfs/client/changing.h"
#include "nfs/client/file_state.h"
#include "nfs/client/transfers.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

Step<File> find_regular(Job& job, const Place& place, Source source) {
  Result<File> file = co_await find(job, place, LastLink::kFollow, source).result();
  if (!file || file->attributes.type == FileType::kRegular) co_return file;
  if (file->attributes.type == FileType::kDirectory) co_return error_for(NFS3ERR_ISDIR);
  co_return error_for(std::errc::invalid_argument, "it is not a regular file");
}

Source source_for_opening(const Job& job) {
  return job.mount().cache.revalidates_on_open() ? Source::kServer : Source::kCache;
}

Step<File> open_as(Job& job, const Place& place, OpenOptions options) {
  if (options.create != Creation::kNever) {
    IfExists existing = options.truncate ? IfExists::kTruncate : IfExists::kKeep;
    if (options.create == Creation::kExclusive) existing = IfExists::kFail;
    Result<File> made = co_await create(job, place, options.mode, existing).result();
    // Something else may have the name, such as a link to the file. Servers differ on what they
    // say.
    const bool is_other = made ? made->attributes.type != FileType::kRegular
                               : made.error().code == std::errc::file_exists ||
                                     made.error().code == std::errc::invalid_argument;
    if (!is_other || existing == IfExists::kFail) co_return made;
  }
  const bool changes = options.truncate || options.create != Creation::kNever;
  const Source source = changes ? Source::kServer : source_for_opening(job);
  File file = co_await find_regular(job, place, source);
  if (options.truncate) {
    const Changes emptying{.size = 0};
    co_await set_attributes(job, file.handle, emptying);
    file.attributes.size = 0;
  }
  co_return file;
}

Error too_large(std::size_t room) {
  return error_for(std::errc::file_too_large,
                   fmt::format("the file is larger than its buffer of {} bytes", room));
}

Step<Value> read_whole(Job& job, const Place& place, MutableBytes buffer) {
  const Result<File> file = co_await find_regular(job, place, source_for_opening(job)).result();
  if (!file) co_return file.error();
  // Asking for little keeps a small file's reply inline. But the size is only a hint.
  std::size_t done = 0;
  MutableBytes part = buffer.first(std::min(file->attributes.size, buffer.size()));
  std::byte beyond{};
  while (true) {
    if (part.empty()) part = buffer.subspan(done);
    if (part.empty()) part = {&beyond, 1};
    const std::span<const MutableBytes> memory(&part, 1);
    const Filled filled = co_await read(job, file->handle, done, memory);
    done += filled.size;
    if (done > buffer.size()) co_return too_large(buffer.size());
    if (filled.eof) co_return Value(done);
    part = {};
  }
}

Pending<> write_to(const std::shared_ptr<FileState>& file, std::uint64_t offset,
                   std::span<const Bytes> pieces, bool commits) {
  Jobs::Lease job = file->mount()->jobs.take(file->mount(), [file, offset, commits](Job& own) {
    return file->write(own, offset, commits);
  });
  job->lists().to_write.assign(pieces.begin(), pieces.end());
  return Pending<>(PendingJob(std::move(job)));
}

}  // namespace

Pending<OpenFile> AsyncMount::open(Place file, const OpenOptions& options) const {
  auto body = [core = core_, file = std::move(file), options](Job& job) -> Step<Value> {
    File opened = co_await open_as(job, file, options);
    co_return Value(OpenFile(std::make_shared<FileState>(core, std::move(opened))));
  };
  return operation<OpenFile>(core_, std::move(body));
}

OpenFile AsyncMount::attach(File file) const {
  return OpenFile(std::make_shared<FileState>(core_, std::move(file)));
}

Pending<std::size_t> AsyncMount::read_file(Place file, MutableBytes buffer) const {
  return operation<std::size_t>(
      core_, [file = std::move(file), buffer](Job& job) { return read_whole(job, file, buffer); });
}

const File& OpenFile::file() const { return state_->file(); }

Pending<std::size_t> OpenFile::read(std::uint64_t offset, MutableBytes buffer) const {
  return read_pieces(offset, {&buffer, 1});
}

Pending<std::size_t> OpenFile::read_pieces(std::uint64_t offset,
                                           std::span<const MutableBytes> pieces) const {
  Jobs::Lease job = state_->mount()->jobs.take(
      state_->mount(), [file = state_, offset](Job& own) { return file->read(own, offset); });
  job->lists().to_fill.assign(pieces.begin(), pieces.end());
  return Pending<std::size_t>(PendingJob(std::move(job)));
}

Pending<> OpenFile::write(std::uint64_t offset, Bytes data) const {
  return write_to(state_, offset, {&data, 1}, true);
}

Pending<> OpenFile::write_pieces(std::uint64_t offset, std::span<const Bytes> pieces) const {
  return write_to(state_, offset, pieces, true);
}

Pending<> OpenFile::write_uncommitted(std::uint64_t offset, Bytes data) const {
  return write_to(state_, offset, {&data, 1}, false);
}

Pending<> OpenFile::write_pieces_uncommitted(std::uint64_t offset,
                                             std::span<const Bytes> pieces) const {
  return write_to(state_, offset, pieces, false);
}

Pending<> OpenFile::commit() const {
  return operation(state_->mount(), [file = state_](Job& job) { return file->commit(job); });
}

Pending<> OpenFile::close() const {
  return operation(state_->mount(), [file = state_](Job& job) { return file->close(job); });
}

}  // namespace rdmarpc::nfs
