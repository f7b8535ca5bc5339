#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::server {

/// Remembers the answers of a service that can be slow or down, such as DNS. One thread asks at a
/// time for each key. Meanwhile, and while the service is down, the last answer stays in use.
/// For any thread.
template <typename Key, typename Value>
class LookupCache {
 public:
  /// Nothing if there is no answer now. `look_up` returns nothing if the service is down; it is
  /// called only if the thread `may_wait`.
  template <typename LookUp>
  std::optional<Value> get(const Key& key, bool may_wait, LookUp look_up) {
    std::unique_lock lock(mutex_);
    Entry* entry = &entry_of(key);
    if (Clock::now() < entry->good_until || (entry->is_sought && entry->value)) return entry->value;
    if (!may_wait) return std::nullopt;
    if (entry->is_sought) {
      const Clock::time_point deadline = entry->sought_at + kPatience;
      answered_.wait_until(lock, deadline, [&] { return !(entry = &entry_of(key))->is_sought; });
      return entry->value;
    }
    entry->is_sought = true;
    entry->sought_at = Clock::now();
    lock.unlock();
    std::optional<Value> value;
    transport::had_memory([&] { value = look_up(); });
    lock.lock();
    entry->is_sought = false;
    entry->good_until = Clock::now() + (value ? kLifetime : kRetryTime);
    answered_.notify_all();
    if (value) entry->value = std::move(value);
    return entry->value;
  }

  void expire() {
    const std::scoped_lock lock(mutex_);
    for (auto& each : entries_) each.second.good_until = {};
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kLifetime{60};
  static constexpr std::chrono::seconds kRetryTime{5};
  /// For another thread's lookup. After that, only one worker stays tied to a silent service.
  static constexpr std::chrono::seconds kPatience{1};
  static constexpr std::size_t kMostEntries = 16384;

  struct Entry {
    std::optional<Value> value;
    Clock::time_point good_until;
    Clock::time_point sought_at;
    bool is_sought = false;
  };

  Entry& entry_of(const Key& key) {
    if (entries_.size() >= kMostEntries && !entries_.contains(key)) {
      std::erase_if(entries_, [](const auto& each) { return !each.second.is_sought; });
    }
    return entries_[key];
  }

  std::mutex mutex_;
  std::condition_variable answered_;
  std::map<Key, Entry> entries_;
};

}  // namespace rdmarpc::nfs::server
