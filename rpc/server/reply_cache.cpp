#include "rpc/server/reply_cache.h"

#include "proto/checksum.h"

namespace rdmarpc::detail {
namespace {

/// Entries are looked over this often in their lifetime.
constexpr int kExpiriesPerAge = 8;

/// The stamp is left out: a client may renew it when it connects again.
ReplyStore::Key key_of(const channel::ServerCall& call) {
  const proto::CallHeader& header = call.handling.header;
  const Bytes arguments = call.handling.arguments.rest();
  ReplyStore::Key key{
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

void replay(const ReplyStore::Reply& stored, channel::ServerCall& call, Request request) {
  const Bytes bytes = stored->bytes;
  call.handling.reply.clear();
  std::size_t done = 0;
  for (const StoredReply::Item& item : stored->items) {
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

}  // namespace

ReplyCache::ReplyCache(std::shared_ptr<transport::Loop> loop, std::shared_ptr<ReplyStore> store,
                       Resume resume)
    : loop_(std::move(loop)),
      store_(std::move(store)),
      resume_(std::move(resume)),
      expiry_(*loop_, [this] { expire(); }) {}

bool ReplyCache::intercept(channel::ServerCall& call, Request& request) {
  const ReplyStore::Found found = store_->begin(key_of(call), *this, call, request);
  if (found.original) {
    if (!expiry_.running()) expiry_.start(age_ / kExpiriesPerAge);
    call.handling.on_answered = [self = shared_from_this(),
                                 place = *found.original](channel::ServerCall& answered) {
      self->on_answered(place, answered);
    };
    return false;
  }
  ++hits_;
  // NOLINTNEXTLINE(*.Move): the store takes the request only if it has no reply yet.
  if (found.reply) replay(found.reply, call, std::move(request));
  return true;
}

void ReplyCache::on_answered(ReplyStore::Place place, const channel::ServerCall& original) {
  // The server is stopping. The entry stays, so that no loop that is still open runs a copy.
  if (closed_) return;
  const bool ran = original.handling.started;
  ReplyStore::Reply reply;
  if (ran) transport::had_memory([&] { reply = std::make_shared<const StoredReply>(original); });
  for (ReplyStore::Copy& copy : store_->end(place, reply, loop_->now())) {
    // A copy that is dropped answers SYSTEM_ERR, and so does not run a second time.
    transport::had_memory([&] {
      const std::shared_ptr<ReplyCache> home = copy.cache;
      if (home.get() == this) return answer_copy(std::move(copy), reply, ran);
      home->loop_->post([home, copy = std::move(copy), reply, ran]() mutable {
        home->answer_copy(std::move(copy), reply, ran);
      });
    });
  }
}

void ReplyCache::answer_copy(ReplyStore::Copy copy, const ReplyStore::Reply& reply,
                             bool original_ran) {
  if (closed_ || copy.call->channel == nullptr) return;
  if (reply) return replay(reply, *copy.call, std::move(copy.request));
  if (!original_ran) resume_(*copy.call, std::move(copy.request));
}

void ReplyCache::expire() {
  if (!store_->expire(loop_->now() - age_)) return;
  expiry_.start(
      std::max<transport::Duration>(age_ / kExpiriesPerAge, std::chrono::milliseconds(1)));
}

void ReplyCache::close() {
  closed_ = true;
  expiry_.stop();
  transport::had_memory([&] { store_->drop_copies_of(*this); });
}

}  // namespace rdmarpc::detail
