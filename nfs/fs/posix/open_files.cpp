#include "nfs/fs/posix/open_files.h"

#include <fmt/format.h>

#include "proto/text.h"

namespace rdmarpc::nfs::posix {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleTime = 2s;
constexpr auto kCheckLifetime = 1s;

/// How many files are closed at a time to make room.
constexpr std::size_t kClosedAtOnce = 64;

/// A rename, an unlink or a new ACL changes ctime. The rest covers changes within one tick.
bool unchanged(const FileStatus& a, const FileStatus& b) {
  const auto facts = [](const FileStatus& s) {
    return std::tuple(s.stx_ctime.tv_sec, s.stx_ctime.tv_nsec, s.stx_mode, s.stx_uid, s.stx_gid,
                      s.stx_nlink);
  };
  return facts(a) == facts(b);
}

}  // namespace

int Losses::note_flush(int flushed, const std::function<std::string()>& what) {
  if (flushed == 0) return 0;
  const int error = errno;
  ++count_;
  if_possible([&] {
    log_(LogLevel::kError,
         fmt::format("cannot flush {}: {}", in_quotes(what()), transport::errno_text(error)));
  });
  // Never an error that invites a retry, which would succeed with the data lost.
  return error == ENOSPC || error == EDQUOT || error == EROFS ? error : EIO;
}

int OpenFile::flush(Losses& losses, std::uint64_t failures_before) {
  const std::uint64_t begun_before = flushes_begun_;
  const std::scoped_lock lock(flush_mutex_);
  // One that began while this waited has done the work.
  if (flushes_begun_ == begun_before) {
    flushing_ = true;
    dirty_ = false;
    ++flushes_begun_;
    if (const int error = losses.note_flush(fsync(fd()), [&] { return file_.location(); })) {
      last_error_ = error;
      ++failures_;
    }
    flushing_ = false;
  }
  return failures_ == failures_before ? 0 : last_error_;
}

void OpenFile::settle(Losses& losses) {
  if (dirty_) flush(losses, failures());
  const std::scoped_lock another_flush_has_ended(flush_mutex_);
}

OpenFiles::OpenFiles(Losses& losses, DescriptorAllowance& allowance)
    : losses_(losses), allowance_(allowance), sweeper_([this] { sweep(); }) {}

OpenFiles::~OpenFiles() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  sweeper_.join();
}

std::shared_ptr<OpenFile> OpenFiles::use(const Key& key, const FileId& id) {
  const auto found = table_.find(key);
  if (found == table_.end() || found->second->id_ != id) return nullptr;
  found->second->last_use_ = Clock::now();
  return found->second;
}

std::shared_ptr<OpenFile> OpenFiles::find(const Key& key, const FileId& id) {
  const std::scoped_lock lock(mutex_);
  return use(key, id);
}

std::shared_ptr<OpenFile> OpenFiles::add(const Key& key, const FileId& id, Descriptor descriptor) {
  auto file = std::make_shared<OpenFile>(std::move(descriptor), id);
  const std::size_t most = allowance_.for_each_table();
  std::shared_ptr<OpenFile> replaced;  // Closed after the lock has gone.
  std::unique_lock lock(mutex_);
  // Clean files make room. Only when twice as many are dirty does a call wait for another's flush.
  if (table_.size() >= most / 2) close_idle(lock, Clock::now(), 1 + most / 16, false);
  while (table_.size() >= most) {
    const std::uint64_t closed_before = closed_;
    close_idle(lock, Clock::now(), 1, true);
    if (closed_ == closed_before) break;  // The others are in use.
  }
  if (std::shared_ptr<OpenFile> known = use(key, id)) return known;
  file->last_use_ = Clock::now();
  if (table_.empty()) changed_.notify_all();
  replaced = std::exchange(table_[key], file);
  return file;
}

void OpenFiles::make_room(std::uint64_t closed_before) {
  const std::scoped_lock one_at_a_time(room_mutex_);
  std::unique_lock lock(mutex_);
  for (const bool flushes : {false, true}) {
    if (closed_ == closed_before) close_idle(lock, Clock::now(), kClosedAtOnce, flushes);
  }
}

void OpenFiles::drop(std::uint32_t tree, const Node& node) {
  for (const bool writable : {false, true}) {
    Table::node_type closing;
    const std::scoped_lock lock(mutex_);
    const auto found = table_.find({tree, node.number(), writable});
    // One in use is left to the sweeper: its user should not wait for the last close.
    if (found != table_.end() && found->second.use_count() == 1) closing = table_.extract(found);
  }
}

void OpenFiles::close(std::uint32_t tree, const Node& node) {
  std::unique_lock lock(mutex_);
  for (const bool writable : {false, true}) close_if_idle(lock, {tree, node.number(), writable});
}

void OpenFiles::note_reader(OpenFile& file, const Identity& reader, const FileStatus& status) {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (!unchanged(file.checked_as_, status) || now - file.checked_at_ >= kCheckLifetime) {
    file.readers_.clear();
    file.checked_as_ = status;
    file.checked_at_ = now;
  }
  if (file.readers_.size() < decltype(file.readers_)::capacity() &&
      std::ranges::count(file.readers_, reader) == 0) {
    file.readers_.push_back(reader);
  }
}

std::optional<OpenFiles::Readable> OpenFiles::find_readable(const Key& key, const FileId& id,
                                                            const Identity& reader) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<OpenFile> file = use(key, id);
  if (!file || file->last_use_ - file->checked_at_ >= kCheckLifetime ||
      std::ranges::count(file->readers_, reader) == 0) {
    return std::nullopt;
  }
  const FileStatus checked_as = file->checked_as_;
  lock.unlock();
  FileStatus status = status_of(file->fd());
  status.file_id = checked_as.file_id;
  if (!unchanged(status, checked_as)) return std::nullopt;
  return Readable{std::move(file), status};
}

void OpenFiles::close_idle(std::unique_lock<std::mutex>& lock, Clock::time_point cutoff,
                           std::size_t most, bool flushes) {
  // The best come first: those that no other thread is closing, then clean ones, then old ones.
  std::vector<std::tuple<long, bool, Clock::time_point, Key>> idle;
  for (const auto& [key, file] : table_) {
    if (is_idle(file) && file->last_use_ <= cutoff && (flushes || !file->needs_flush())) {
      idle.emplace_back(file->closers_, file->dirty_, file->last_use_, key);
    }
  }
  std::ranges::sort(idle);
  idle.resize(std::min(idle.size(), most));
  for (const auto& [closers, was_dirty, last_use, key] : idle) close_if_idle(lock, key);
}

bool OpenFiles::is_idle(const std::shared_ptr<OpenFile>& file) {
  return file.use_count() == 1 + file->closers_;
}

void OpenFiles::close_if_idle(std::unique_lock<std::mutex>& lock, const Key& key) {
  auto found = table_.find(key);
  if (found == table_.end() || stopping_) return;
  std::shared_ptr<OpenFile> file = found->second;
  // It stays in the table meanwhile, so that a COMMIT waits for the outcome.
  ++file->closers_;
  lock.unlock();
  file->settle(losses_);
  lock.lock();
  found = table_.find(key);
  const bool closes =
      found != table_.end() && found->second == file && is_idle(file) && !file->needs_flush();
  --file->closers_;
  if (closes) table_.erase(found);
  lock.unlock();
  file.reset();
  if (closes) ++closed_;
  lock.lock();
}

void OpenFiles::sweep() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    changed_.wait(lock, [&] { return stopping_ || !table_.empty(); });
    allowance_.count_table(true);
    while (!table_.empty() && !changed_.wait_for(lock, kIdleTime / 2, [&] { return stopping_; })) {
      if_possible([&] { close_idle(lock, Clock::now() - kIdleTime, table_.size(), true); });
    }
    allowance_.count_table(false);
  }
}

}  // namespace rdmarpc::nfs::posix
