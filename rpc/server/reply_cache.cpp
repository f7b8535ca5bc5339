#include "rpc/server/reply_cache.h"

#include "proto/checksum.h"

namespace rdmarpc::detail {
namespace {

/// Entries are looked over this often in their lifetime.
constexpr int kExpiriesPerAge = 8;

}  // namespace

struct ReplyCache::Stored {
  /// A bulk item's place in `bytes`: its length word is before it, and no pad after it.
  struct Item {
    std::size_t start = 0;
    std::size_t size = 0;
  };

  explicit Stored(const channel::ServerCall& call)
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
  [[nodiscard]] std::size_t cost() const {
    return kEntryBytes + bytes.size() + items.size() * sizeof(Item);
  }

  std::vector<std::byte> bytes;
  std::vector<Item> items;
  bool silent;
  bool failed;
};

ReplyCache::ReplyCache(transport::Loop& loop, Resume resume)
    : loop_(loop), resume_(std::move(resume)), expiry_(loop, [this] { expire(); }) {}

/// The stamp is left out: a client may renew it when it connects again.
ReplyCache::Key ReplyCache::key_of(const channel::ServerCall& call) {
  const proto::CallHeader& header = call.handling.header;
  const Bytes arguments = call.handling.arguments.rest();
  Key key{
      .xid = header.xid,
      .procedure = {header.procedure.program, header.procedure.version, header.procedure.number},
      .arguments = proto::crc64(arguments),
      .argument_bytes = arguments.size()};
  if (!header.has_auth_sys) return key;
  const AuthSys& who = header.auth_sys;
  const std::array ids{who.uid, who.gid, to_u32(who.gids.size())};
  key.credentials = proto::crc64(std::as_bytes(std::span(ids)));
  key.credentials = proto::crc64(std::as_bytes(std::span(who.gids)), key.credentials);
  key.credentials = proto::crc64(std::as_bytes(std::span(who.machine_name)), key.credentials);
  return key;
}

bool ReplyCache::intercept(channel::ServerCall& call, Request& request) {
  const auto host = hosts_.try_emplace(call.inbound.peer.host()).first;
  const auto [entry, is_new] = host->second.entries.try_emplace(key_of(call));
  if (is_new) {
    if (!expiry_.running()) expiry_.start(bounds_.age / kExpiriesPerAge);
    call.handling.on_answered = [self = shared_from_this(), host,
                                 entry = entry](channel::ServerCall& answered) {
      if (!self->closed_) self->on_answered(host, entry, answered);
    };
    return false;
  }
  ++hits_;
  if (entry->second.reply) {
    replay(entry->second.reply, call, std::move(request));
    return true;
  }
  // Or a client that keeps connecting again would pile up its copies.
  std::erase_if(entry->second.waiting,
                [](const Waiting& each) { return each.call->channel == nullptr; });
  entry->second.waiting.push_back({&call, std::move(request)});
  return true;
}

void ReplyCache::replay(const std::shared_ptr<const Stored>& stored, channel::ServerCall& call,
                        Request request) {
  const Bytes bytes = stored->bytes;
  call.handling.reply.clear();
  std::size_t done = 0;
  for (const Stored::Item& item : stored->items) {
    call.handling.reply.fixed(bytes.subspan(done, item.start - 4 - done));
    call.handling.reply.bulk(bytes.subspan(item.start, item.size));
    done = item.start + item.size;
  }
  call.handling.reply.fixed(bytes.subspan(done));
  call.handling.silent = stored->silent;
  call.handling.failed = stored->failed;
  request.on_release([stored] {});
  std::move(request).reply();
}

void ReplyCache::on_answered(Hosts::iterator host, Entries::iterator entry,
                             channel::ServerCall& call) {
  std::vector<Waiting> waiting = std::move(entry->second.waiting);
  std::erase_if(waiting, [](const Waiting& each) { return each.call->channel == nullptr; });
  const bool fits = kEntryBytes + call.handling.reply.size() <= bounds_.bytes;
  std::shared_ptr<const Stored> stored;
  bool kept = false;
  if (call.handling.started && (fits || !waiting.empty())) {
    transport::had_memory([&] {
      stored = std::make_shared<const Stored>(call);
      if (fits) host->second.answered.push_back(entry);
      kept = fits;
    });
  }
  if (kept) {
    entry->second = {stored, {}, loop_.now()};
    host->second.bytes += stored->cost();
    bytes_ += stored->cost();
    make_room();
  } else {
    host->second.entries.erase(entry);
  }
  // A copy that gets neither treatment answers SYSTEM_ERR, and so does not run a second time.
  for (Waiting& each : waiting) {
    transport::had_memory([&] {
      if (stored) return replay(stored, *each.call, std::move(each.request));
      if (!call.handling.started) resume_(*each.call, std::move(each.request));
    });
  }
}

void ReplyCache::forget_oldest(Host& host) {
  const Entries::iterator oldest = host.answered.front();
  host.bytes -= oldest->second.reply->cost();
  bytes_ -= oldest->second.reply->cost();
  host.answered.pop_front();
  host.entries.erase(oldest);
}

/// Only an address that has at least the average loses entries, so a busy one cannot push out a
/// quiet one's.
void ReplyCache::make_room() {
  for (auto victim = hosts_.lower_bound(next_victim_); bytes_ > bounds_.bytes;) {
    if (victim == hosts_.end()) victim = hosts_.begin();
    next_victim_ = victim->first;
    if (victim->second.bytes * hosts_.size() >= bytes_) {
      forget_oldest(victim->second);
    } else {
      victim = victim->second.entries.empty() ? hosts_.erase(victim) : std::next(victim);
    }
  }
}

void ReplyCache::expire() {
  for (auto& [address, host] : hosts_) {
    while (!host.answered.empty() &&
           loop_.now() - host.answered.front()->second.answered >= bounds_.age) {
      forget_oldest(host);
    }
  }
  std::erase_if(hosts_, [](const auto& host) { return host.second.entries.empty(); });
  if (!hosts_.empty())
    expiry_.start(
        std::max<transport::Duration>(bounds_.age / kExpiriesPerAge, std::chrono::milliseconds(1)));
}

void ReplyCache::close() {
  closed_ = true;
  expiry_.stop();
  bytes_ = 0;
  hosts_.clear();
}

}  // namespace rdmarpc::detail
