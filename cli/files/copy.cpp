#include "cli/files/copy.h"

#include <fmt/format.h>

#include <set>

#include "cli/files/files.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

/// So one large file goes at a time, with small ones beside it, within the usual limit on locked
/// memory.
constexpr std::uint64_t kMostBytesOfFile = std::uint64_t{4} << 20;
constexpr std::uint64_t kMostBytesInTransfer = std::uint64_t{6} << 20;

std::uint64_t total_bytes(const Item& item) {
  std::uint64_t total = item.is(nfs::FileType::kRegular) ? item.file.attributes.size : 0;
  for (const Item& child : item.children) total += total_bytes(child);
  return total;
}

}  // namespace

std::string Item::name() const {
  const std::filesystem::path last = without_last_slash(path).filename();
  return last.empty() || last == ".." ? "." : last.native();
}

Copy::Copy(const CpOptions& options)
    : options_(options), umask_(current_umask()), setbacks_([this] {
        const std::scoped_lock lock(mutex_);
        if (progress_) progress_->wipe();
      }) {}

void Copy::for_source(const Task& action) {
  options_.sources().size() == 1 ? action() : for_one_file(action);
}

void Copy::run(const std::function<Item(std::size_t)>& survey,
               const std::function<void(std::size_t, const Item&)>& transfer) {
  std::map<std::size_t, Item> tops;
  std::set<std::string> names;
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < options_.sources().size(); ++index) {
    for_source([&] {
      Item top = survey(index);
      if (!top.is(nfs::FileType::kDirectory) && !names.insert(top.name()).second) {
        throw Failure(ExitCode::kFailed,
                      fmt::format("cannot copy {}: an earlier source has the same name",
                                  in_quotes(top.path.native())));
      }
      // A later file is written through a link that has its name, which must not be one of these.
      for (const Item& child : top.children) {
        if (child.is(nfs::FileType::kSymlink) && top.name() == ".") names.insert(child.name());
      }
      total += total_bytes(top);
      tops.emplace(index, std::move(top));
    });
  }
  progress_.emplace(total);
  for (const auto& top : tops) {
    // Trees may overlap at the destination, where the later one must win.
    const bool is_tree = top.second.is(nfs::FileType::kDirectory);
    // A stream is read with no other work in progress, so that a signal interrupts this thread.
    const bool goes_alone = is_tree || top.second.is_stream;
    const Task task = [&] { for_source([&] { transfer(top.first, top.second); }); };
    if (goes_alone) finish_files();
    top.second.is_stream ? task() : crew_.add(task);
    if (goes_alone) finish_files();
  }
  finish_files();
  for (auto& [depth, tasks] : by_depth_) {
    for (Task& task : tasks) soon(std::move(task));
    crew_.finish();
  }
  progress_.reset();
  setbacks_.throw_if_any("the copy is not complete");
}

void Copy::finish_files() {
  crew_.finish();
  for (auto& [identity, names] : linked_) {
    // In turn, so that if the first name has failed, the next one can take its place.
    if (names.waiting.empty()) continue;
    crew_.add([this, tasks = std::exchange(names.waiting, {})] {
      for (const Task& task : tasks) for_one_file(task);
    });
  }
  crew_.finish();
}

void Copy::check_source(const Item& top) const {
  if (!top.is(nfs::FileType::kDirectory) || options_.recursive) return;
  throw Failure(options_.sources().size() == 1 ? ExitCode::kUsage : ExitCode::kFailed,
                fmt::format("{} is a directory; add -r", in_quotes(top.path.native())));
}

std::uint32_t Copy::mode_for(const Item& item) const {
  // It stays private until it has its owner.
  if (kept_of(item).mode) return item.is(nfs::FileType::kDirectory) ? S_IRWXU : S_IRUSR | S_IWUSR;
  return item.file.attributes.mode & ACCESSPERMS & ~umask_;
}

nfs::Changes Copy::kept_of(const Item& item) const {
  const nfs::Attributes& source = item.file.attributes;
  if (item.is_stream) return {};
  if (options_.preserves)
    return {source.mode, source.uid, source.gid, {}, source.accessed, source.modified};
  // Without its source's time, a file would never be skipped.
  if (options_.updates && item.is(nfs::FileType::kRegular)) return {.modified = source.modified};
  return {};
}

bool Copy::skips(const Item& item, const nfs::Attributes& old) const {
  const nfs::Attributes& source = item.file.attributes;
  return options_.updates && !item.is_stream && old.type == nfs::FileType::kRegular &&
         old.size == source.size && old.modified == source.modified;
}

void Copy::count(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (fatal_) std::rethrow_exception(fatal_);
  done_bytes_ += bytes;
  if (progress_) progress_->update(done_bytes_);
}

void Copy::soon(Task task) {
  crew_.add([this, task = std::move(task)] { for_one_file(task); });
}

void Copy::at_end(std::size_t depth, Task task) {
  const std::scoped_lock lock(mutex_);
  by_depth_[depth].push_back(std::move(task));
}

void Copy::copy_or_link(const Item& item, std::function<Item()> make,
                        std::function<bool(const Item&)> link) {
  const nfs::Attributes& source = item.file.attributes;
  if (!options_.preserves || item.is_stream || source.links < 2) {
    make();
    return;
  }
  std::unique_lock lock(mutex_);
  const auto [entry, is_first] =
      linked_.try_emplace(Identity(item.device, item.file.handle, source.file_id, source.changed));
  std::optional<Item>& first_copy = entry->second.first_copy;
  if (is_first) {
    lock.unlock();
    first_copy = make();
    return;
  }
  entry->second.waiting.emplace_back(
      [this, &first_copy, &source, make = std::move(make), link = std::move(link)] {
        if (first_copy && link(*first_copy)) return count(source.size);
        first_copy = make();
      });
}

void Copy::with_room(const Item& item, const Task& transfer) {
  const std::uint64_t bytes =
      item.is_stream ? kMostBytesOfFile : std::min(item.file.attributes.size, kMostBytesOfFile);
  std::unique_lock lock(mutex_);
  while (!fatal_ && bytes_in_transfer_ + bytes > kMostBytesInTransfer) has_room_.wait(lock);
  if (fatal_) std::rethrow_exception(fatal_);
  bytes_in_transfer_ += bytes;
  lock.unlock();
  std::exception_ptr failure;
  bool is_fatal = false;
  try {
    transfer();
  } catch (const std::exception& error) {
    const auto* const known = dynamic_cast<const Failure*>(&error);
    is_fatal = known == nullptr || known->code() != ExitCode::kFailed;
    failure = std::current_exception();
  }
  lock.lock();
  // Or each file that waits here would find out in its turn that the server is lost.
  if (is_fatal && !fatal_) fatal_ = failure;
  bytes_in_transfer_ -= bytes;
  has_room_.notify_all();
  if (failure) std::rethrow_exception(failure);
}

std::uint32_t with_owner_bits(std::uint32_t made, std::uint32_t wanted) {
  return made & ALLPERMS & (wanted | ~std::uint32_t{S_IRWXU});
}

void refuse_special(const Item& item) {
  throw Failure(ExitCode::kFailed, fmt::format("cannot copy {}: it is a device, a pipe or a socket",
                                               in_quotes(item.path.native())));
}

void refuse_several_into(const std::string& destination) {
  throw Failure(ExitCode::kUsage, fmt::format("several sources need a directory, and {} is none",
                                              in_quotes(destination)));
}

}  // namespace rdmarpc::cli
