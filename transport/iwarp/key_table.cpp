#include "transport/iwarp/key_table.h"

#include "proto/ensure.h"

namespace rdmarpc::iwarp {
namespace {

// A key is an index under random bits, which make it hard to guess (RFC 5040, 8.1.1).
constexpr std::uint32_t kIndexBits = 18;
constexpr std::uint32_t kIndexMask = (1U << kIndexBits) - 1;
constexpr std::uint32_t kVariants = (1U << (32 - kIndexBits)) - 1;

}  // namespace

Result<transport::RemoteAddress> KeyTable::reserve(Bytes memory, transport::Access access) {
  if (free_.empty()) {
    if (entries_.size() > kIndexMask) {
      return Error{ErrorKind::kNoResources, "more than 262,144 pieces of memory are exposed"};
    }
    free_.push_back(to_u32(entries_.size()));
    entries_.emplace_back();
  }
  const std::uint32_t index = free_.back();
  free_.pop_back();
  Entry& entry = entries_[index];
  // From 1 to kVariants, and never the one that this index had last.
  const std::uint32_t step = to_u32(random_() % (kVariants - 1));
  const std::uint32_t variant = ((entry.key >> kIndexBits) + step) % kVariants + 1;
  entry = {.key = variant << kIndexBits | index, .access = access, .memory = memory};
  return transport::RemoteAddress{.key = entry.key};
}

void KeyTable::release(std::uint32_t key) {
  Entry* const entry = find(key);
  ensure(entry != nullptr);
  *entry = {.key = key};
  free_.push_back(key & kIndexMask);
}

KeyTable::Entry* KeyTable::find(std::uint32_t key) {
  const std::uint32_t index = key & kIndexMask;
  if (index >= entries_.size()) return nullptr;
  Entry& entry = entries_[index];
  return entry.key == key && !entry.memory.empty() ? &entry : nullptr;
}

KeyTable::Fault KeyTable::check(transport::RemoteAddress address, std::uint64_t size,
                                transport::Access access, Bytes& memory) {
  const Entry* const entry = find(address.key);
  if (entry == nullptr || !entry->bound) return Fault::kInvalid;
  if (entry->access != access) return Fault::kAccess;
  if (address.offset + size < address.offset) return Fault::kWrap;
  if (address.offset + size > entry->memory.size()) return Fault::kBounds;
  memory = entry->memory.subspan(address.offset, size);
  return Fault::kNone;
}

}  // namespace rdmarpc::iwarp
