#include "nfs/client/file_state.h"

#include "nfs/client/scatter.h"
#include "nfs/client/transfers.h"

namespace rdmarpc::nfs::detail {
namespace {

/// With more, a write commits the earlier ones first.
constexpr std::size_t kMostUncommitted = 4096;

}  // namespace

/// A write or a commit that is in progress.
class FileState::Change {
 public:
  explicit Change(FileState& file) : file_(file), changing_(file.mount_->cache, file.file_.handle) {
    const std::scoped_lock lock(file_.mutex_);
    file_.check_open();
    if (file_.loss_) throw Exception(*file_.loss_);
    is_due_for_commit_ = file_.uncommitted_.size() >= kMostUncommitted;
    ++file_.changes_in_progress_;
  }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    const std::scoped_lock lock(file_.mutex_);
    --file_.changes_in_progress_;
  }
  [[nodiscard]] bool is_due_for_commit() const { return is_due_for_commit_; }

 private:
  FileState& file_;
  Changing changing_;
  bool is_due_for_commit_ = false;
};

void FileState::check_open() const {
  if (is_closed_) throw Exception(error_for(std::errc::bad_file_descriptor, "the file is closed"));
}

bool FileState::is_unsettled(std::uint64_t offset, std::size_t size) {
  if (!has_writes_) return false;
  const auto overlaps = [&](const Written& piece) {
    return piece.offset >= offset ? piece.offset - offset < size
                                  : offset - piece.offset < piece.data.size();
  };
  const std::scoped_lock lock(mutex_);
  return offset < written_end_ && (std::ranges::any_of(uncommitted_, overlaps) ||
                                   std::ranges::any_of(committing_, overlaps));
}

Step<> FileState::settle(Job& job) {
  const Turn turn = co_await take_turn(job, is_committing_);
  {
    const std::scoped_lock lock(mutex_);
    if (loss_) throw Exception(*loss_);
    // What an interrupted commit has left is still there.
    committing_.insert(committing_.end(), uncommitted_.begin(), uncommitted_.end());
    uncommitted_.clear();
    job.lists().written = committing_;
  }
  const Result<> outcome = co_await detail::commit(job, file_.handle).result();
  end_commit(outcome);
  std::ignore = outcome.value();
}

void FileState::end_commit(const Result<>& outcome) {
  const std::scoped_lock lock(mutex_);
  if (!outcome) {
    const ErrorKind kind = outcome.error().kind;
    if (kind == ErrorKind::kTimedOut || kind == ErrorKind::kCancelled) return;
    loss_ = outcome.error();
    uncommitted_.clear();
  }
  committing_.clear();
  has_writes_ = !uncommitted_.empty();
  if (!has_writes_) written_end_ = 0;
}

Step<Value> FileState::read(Job& job, std::uint64_t offset) {
  check_open();
  const std::span<const MutableBytes> memory = job.lists().to_fill;
  if (is_unsettled(offset, total_size(memory))) {
    const Change change(*this);
    co_await settle(job);
  }
  const Filled filled = co_await detail::read(job, file_.handle, offset, memory);
  co_return Value(filled.size);
}

Step<Value> FileState::write(Job& job, std::uint64_t offset, bool commits) {
  const Change change(*this);
  const std::span<const Bytes> data = job.lists().to_write;
  const std::size_t size = total_size(data);
  if (change.is_due_for_commit() || is_unsettled(offset, size)) co_await settle(job);
  std::vector<Written>& written = job.lists().written;
  written.clear();
  co_await detail::write(job, file_.handle, offset, data, commits);
  if (written.empty()) co_return Value();
  if (commits) {
    co_await detail::commit(job, file_.handle);
  } else {
    const std::scoped_lock lock(mutex_);
    if (loss_) co_return *loss_;
    uncommitted_.insert(uncommitted_.end(), written.begin(), written.end());
    written_end_ = std::max(written_end_, offset + size);
    has_writes_ = true;
  }
  co_return Value();
}

Step<Value> FileState::commit(Job& job) {
  const Change change(*this);
  co_await settle(job);
  co_return Value();
}

Step<Value> FileState::close(Job& job) {
  {
    const std::scoped_lock lock(mutex_);
    check_open();
    if (changes_in_progress_ > 0) {
      co_return error_for(std::errc::device_or_resource_busy,
                          "the file cannot be closed while a write or a commit is in progress");
    }
    is_closed_ = true;
  }
  co_await settle(job);
  co_return Value();
}

}  // namespace rdmarpc::nfs::detail
