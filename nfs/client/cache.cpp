#include "nfs/client/cache.h"

#include <boost/container_hash/hash.hpp>

namespace rdmarpc::nfs::detail {
namespace {

/// The nodes of the list and of the index, and what malloc() adds to each block.
constexpr std::size_t kBytesAroundFact = 176;

}  // namespace

std::size_t Cache::HashKey::operator()(const Key& key) const noexcept {
  std::size_t hash = std::hash<std::string_view>()(key.handle);
  boost::hash_combine(hash, std::hash<std::string_view>()(key.name));
  return hash + static_cast<std::size_t>(key.topic);
}

Cache::Key Cache::key_for(Topic topic, const Handle& handle, std::string_view name) noexcept {
  return {topic, {reinterpret_cast<const char*>(handle.data()), handle.size()}, name};
}

std::size_t Cache::bytes_of(const Fact& fact) {
  return sizeof fact + kBytesAroundFact + fact.key_bytes.capacity() + fact.file.handle.capacity() +
         fact.target.capacity();
}

std::atomic<Clock::time_point>& Cache::last_change(const Key& key) noexcept {
  return last_changes_[HashKey()(key) % last_changes_.size()];
}

void Cache::outdate(const Key& key) noexcept {
  if (!is_on()) return;
  std::atomic<Clock::time_point>& last = last_change(key);
  const Clock::time_point time = Clock::now();
  for (Clock::time_point seen = last; seen < time && !last.compare_exchange_weak(seen, time);) {
  }
}

void Cache::outdate_entry(const Handle& directory, std::string_view name) noexcept {
  outdate(key_for(Topic::kEntry, directory, name));
}

void Cache::outdate_file(const Handle& file) noexcept { outdate(key_for(Topic::kFile, file)); }

const Cache::Fact* Cache::fresh_fact(const Key& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  const Fact& fact = *found->second;
  if (Clock::now() - fact.asked >= options_.time || fact.asked <= last_change(key).load())
    return nullptr;
  facts_.splice(facts_.begin(), facts_, found->second);
  return &fact;
}

std::optional<File> Cache::fresh_file(const Key& key, Need need) {
  if (!is_on()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const Fact* const fact = fresh_fact(key);
  if (fact == nullptr) return std::nullopt;
  if (need == Need::kAttributes &&
      fact->asked <= last_change(key_for(Topic::kFile, fact->file.handle)).load()) {
    return std::nullopt;
  }
  return fact->file;
}

std::optional<File> Cache::entry(const Handle& directory, std::string_view name, Need need) {
  return fresh_file(key_for(Topic::kEntry, directory, name), need);
}

std::optional<File> Cache::file(const Handle& handle) {
  return fresh_file(key_for(Topic::kFile, handle), Need::kAttributes);
}

std::optional<std::string> Cache::target(const Handle& link) {
  if (!is_on()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const Fact* const fact = fresh_fact(key_for(Topic::kTarget, link));
  return fact != nullptr ? std::optional(fact->target) : std::nullopt;
}

void Cache::remember(const Key& key, const File& file, std::string_view target,
                     Clock::time_point asked) {
  if (!is_on()) return;
  const std::scoped_lock lock(mutex_);
  if (const auto found = index_.find(key); found != index_.end()) {
    Fact& fact = *found->second;
    facts_.splice(facts_.begin(), facts_, found->second);
    if (asked < fact.asked) return;
    // If memory runs out in between, what is left must not count.
    fact.asked = {};
    const std::size_t before = bytes_of(fact);
    fact.file = file;
    fact.target = target;
    fact.asked = asked;
    bytes_ += bytes_of(fact) - before;
  } else {
    std::list<Fact> added(1);
    Fact& fact = added.front();
    fact = {std::string(key.handle).append(key.name), {}, file, std::string(target), asked};
    const std::string_view both = fact.key_bytes;
    fact.key = {key.topic, both.substr(0, key.handle.size()), both.substr(key.handle.size())};
    index_.emplace(fact.key, added.begin());
    bytes_ += bytes_of(fact);
    facts_.splice(facts_.begin(), added);
  }
  while (bytes_ > options_.bytes && !facts_.empty()) {
    bytes_ -= std::min(bytes_, bytes_of(facts_.back()));
    index_.erase(facts_.back().key);
    facts_.pop_back();
  }
}

void Cache::remember_entry(const Handle& directory, std::string_view name, const File& file,
                           Clock::time_point asked) {
  remember(key_for(Topic::kEntry, directory, name), file, {}, asked);
}

void Cache::remember_file(const File& file, Clock::time_point asked) {
  remember(key_for(Topic::kFile, file.handle), file, {}, asked);
}

void Cache::remember_target(const Handle& link, const std::string& target,
                            Clock::time_point asked) {
  remember(key_for(Topic::kTarget, link), {}, target, asked);
}

}  // namespace rdmarpc::nfs::detail
