#include "rpc/server/reply_store.h"

#include "rpc/server/reply_cache.h"

namespace rdmarpc::detail {
namespace {

std::size_t cost_of(const StoredReply& reply) {
  return ReplyStore::kEntryBytes + reply.bytes.size() +
         reply.items.size() * sizeof(StoredReply::Item);
}

/// Dropping a copy answers it, so that is left until the lock has gone.
template <typename Condition>
void move_out(std::vector<ReplyStore::Copy>& copies, std::vector<ReplyStore::Copy>& dropped,
              Condition condition) {
  dropped.reserve(dropped.size() + copies.size());
  for (ReplyStore::Copy& copy : copies) {
    if (condition(copy)) dropped.push_back(std::move(copy));
  }
  std::erase_if(copies, [](const ReplyStore::Copy& copy) { return !copy.request; });
}

}  // namespace

StoredReply::StoredReply(const channel::ServerCall& call)
    : silent(call.handling.silent), failed(call.handling.failed) {
  const channel::OutboundMessage& reply = call.handling.reply;
  const auto append = [&](Bytes run) { bytes.insert(bytes.end(), run.begin(), run.end()); };
  bytes.reserve(reply.size());
  std::size_t done = 0;
  for (const channel::OutboundMessage::Item& item : reply.items()) {
    append(reply.written().subspan(done, item.position - done));
    done = item.position;
    items.push_back({bytes.size(), item.size});
    std::ranges::for_each(reply.pieces(item), append);
  }
  append(reply.written().subspan(done));
}

void ReplyStore::set_most_bytes(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  most_bytes_ = bytes;
  make_room();
}

std::uint64_t ReplyStore::bytes() {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

bool ReplyStore::has_xid(const Host& host, std::uint32_t xid) {
  const std::scoped_lock lock(mutex_);
  const auto address = addresses_.find(host);
  if (address == addresses_.end()) return false;
  const auto entry = address->second.entries.lower_bound({.xid = xid});
  return entry != address->second.entries.end() && entry->first.xid == xid;
}

ReplyStore::Found ReplyStore::begin(const Key& key, ReplyCache& cache, channel::ServerCall& call,
                                    Request& request) {
  std::vector<Copy> dropped;
  const std::scoped_lock lock(mutex_);
  const auto address = addresses_.try_emplace(call.inbound.peer.host()).first;
  const auto [entry, is_new] = address->second.entries.try_emplace(key);
  if (is_new) return {Place{address, entry}, nullptr};
  if (entry->second.reply) return {std::nullopt, entry->second.reply};
  // Or a client that keeps connecting again would pile up its copies.
  std::vector<Copy>& copies = entry->second.copies;
  move_out(copies, dropped, [&](const Copy& copy) {
    return copy.cache.get() == &cache && copy.call->channel == nullptr;
  });
  copies.reserve(copies.size() + 1);
  copies.push_back({cache.shared_from_this(), &call, std::move(request)});
  return {};
}

std::vector<ReplyStore::Copy> ReplyStore::end(Place original, const Reply& reply,
                                              transport::TimePoint now) {
  const std::scoped_lock lock(mutex_);
  Address& address = original.address->second;
  std::vector<Copy> copies = std::move(original.entry->second.copies);
  const bool keeps = reply && cost_of(*reply) <= most_bytes_ &&
                     transport::had_memory([&] { address.answered.push_back(original.entry); });
  if (!keeps) {
    address.entries.erase(original.entry);
    return copies;
  }
  original.entry->second = {reply, {}, now};
  address.bytes += cost_of(*reply);
  bytes_ += cost_of(*reply);
  make_room();
  return copies;
}

void ReplyStore::forget_oldest(Address& address) {
  const Entries::iterator oldest = address.answered.front();
  address.bytes -= cost_of(*oldest->second.reply);
  bytes_ -= cost_of(*oldest->second.reply);
  address.answered.pop_front();
  address.entries.erase(oldest);
}

/// Only an address that has at least the average loses entries, so a busy one cannot push out a
/// quiet one's.
void ReplyStore::make_room() {
  for (auto victim = addresses_.lower_bound(next_victim_); bytes_ > most_bytes_;) {
    if (victim == addresses_.end()) victim = addresses_.begin();
    next_victim_ = victim->first;
    if (victim->second.bytes * addresses_.size() >= bytes_) {
      forget_oldest(victim->second);
    } else {
      victim = victim->second.entries.empty() ? addresses_.erase(victim) : std::next(victim);
    }
  }
}

bool ReplyStore::expire(transport::TimePoint cutoff) {
  const std::scoped_lock lock(mutex_);
  for (auto& [host, address] : addresses_) {
    while (!address.answered.empty() && address.answered.front()->second.answered <= cutoff) {
      forget_oldest(address);
    }
  }
  std::erase_if(addresses_, [](const auto& each) { return each.second.entries.empty(); });
  return !addresses_.empty();
}

void ReplyStore::drop_copies_of(const ReplyCache& cache) {
  std::vector<Copy> dropped;
  const std::scoped_lock lock(mutex_);
  for (auto& [host, address] : addresses_) {
    for (auto& [key, entry] : address.entries) {
      move_out(entry.copies, dropped, [&](const Copy& copy) { return copy.cache.get() == &cache; });
    }
  }
}

}  // namespace rdmarpc::detail
