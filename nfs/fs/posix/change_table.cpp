#include "nfs/fs/posix/change_table.h"

#include <chrono>

#include "nfs/fs/posix/failure.h"

namespace rdmarpc::nfs::posix {
namespace {

/// More than one file can have changes in one tick, and less than the time that a restart takes.
constexpr std::uint64_t kLead = 1'000'000;

std::uint64_t ctime_of(const struct statx& file) {
  const auto seconds = static_cast<std::uint64_t>(std::max<std::int64_t>(file.stx_ctime.tv_sec, 0));
  return seconds * std::nano::den + file.stx_ctime.tv_nsec;
}

std::array<std::uint64_t, 2> identity_in_table(const struct statx& file) {
  return {file.stx_ino, std::uint64_t{file.stx_dev_major} << 32 | file.stx_dev_minor};
}

}  // namespace

ChangeTable& ChangeTable::of_process() {
  // It is never destroyed, since a worker that is stuck can outlive main().
  static auto* const kTable = new ChangeTable(16384);  // NOLINT(*-non-const-global-variables)
  return *kTable;
}

ChangeTable::ChangeTable(std::size_t capacity) : shard_capacity_(capacity / shards_.size() + 1) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  for (Shard& shard : shards_) {
    shard.forgotten_until = static_cast<std::uint64_t>(now.count()) - 2 * kLead;
    shard.lead = kLead;
  }
}

std::uint64_t ChangeTable::value_of(const struct statx& file, Moment asked) {
  Shard& shard = shard_of(file);
  const std::uint64_t ctime = ctime_of(file);
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.by_inode.find(identity_in_table(file));
  if (found == shard.by_inode.end()) return shard.without_count(ctime);
  Entry& entry = *found->second;
  if (entry.changed_at > asked) return entry.value - 1;
  return ctime == entry.ctime ? entry.value : advance(shard, entry, ctime);
}

std::uint64_t ChangeTable::note_change(const struct statx& file, Moment asked) {
  Shard& shard = shard_of(file);
  const std::uint64_t ctime = ctime_of(file);
  const Inode inode = identity_in_table(file);
  const std::scoped_lock lock(shard.mutex);
  auto found = shard.by_inode.find(inode);
  if (found == shard.by_inode.end()) {
    if (shard.entries.size() >= shard_capacity_) shard.forget_oldest();
    if_possible([&] {
      std::list<Entry> added{{inode, ctime}};
      found = shard.by_inode.emplace(inode, added.begin()).first;
      shard.entries.splice(shard.entries.end(), added);
    });
  }
  if (found == shard.by_inode.end()) {
    // Without memory, the change is forgotten at once.
    shard.forgotten_until = std::max(shard.forgotten_until, ctime);
    return ctime + ++shard.lead;
  }
  shard.entries.splice(shard.entries.end(), shard.entries, found->second);
  Entry& entry = *found->second;
  return advance(shard, entry, entry.changed_at > asked ? std::max(ctime, entry.ctime) : ctime);
}

std::uint64_t ChangeTable::advance(Shard& shard, Entry& entry, std::uint64_t ctime) {
  entry.ctime = ctime;
  entry.changed_at = ++moments_;
  return entry.value = std::max(shard.without_count(ctime), entry.value) + 1;
}

void ChangeTable::Shard::forget_oldest() {
  const Entry& oldest = entries.front();
  forgotten_until = std::max(forgotten_until, oldest.ctime);
  // A file that was forgotten and changed again within one tick has counted on from the lead.
  const std::uint64_t count = oldest.value - oldest.ctime;
  if (count > lead && count < lead + kLead) lead = count;
  by_inode.erase(oldest.inode);
  entries.pop_front();
}

}  // namespace rdmarpc::nfs::posix
