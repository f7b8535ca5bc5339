#include <rdmarpc/request.h>

#include "rpc/channel/server_channel.h"

namespace rdmarpc {

Request& Request::operator=(Request&& other) noexcept {
  const Request old(std::exchange(call_, std::exchange(other.call_, nullptr)));
  return *this;
}

Request::~Request() {
  if (call_ != nullptr) std::move(*this).reject(Status::kSystemErr);
}

const Procedure& Request::procedure() const { return call_->header.procedure; }
std::uint32_t Request::xid() const { return call_->header.xid; }

const AuthSys* Request::auth_sys() const {
  return call_->header.has_auth_sys ? &call_->header.auth_sys : nullptr;
}

bool Request::over_rdma() const { return call_->over_rdma; }
const sockaddr& Request::peer_address() const { return *call_->peer.get(); }
std::string Request::peer() const { return call_->peer.to_string(); }
XdrReader& Request::args() { return call_->arguments; }
Encoder& Request::results() { return call_->reply; }

std::size_t Request::room() const {
  std::size_t used = call_->reply.size();
  const std::span<channel::OutboundMessage::Item> items = call_->reply.items();
  for (std::size_t i = 0; i < items.size(); ++i)
    used -= bulk_room(i) ? xdr_padded(items[i].size) : 0;
  return call_->reply_room - std::min(used, call_->reply_room);
}

std::optional<std::size_t> Request::bulk_room(std::size_t index) const {
  if (!call_->over_rdma || index >= call_->chunks.write_chunk_count()) return std::nullopt;
  const std::span<const proto::Segment> chunk = call_->chunks.write_chunk(index);
  if (chunk.empty()) return std::nullopt;
  return proto::total_length(chunk);
}

MutableBytes Request::allocate(std::size_t bytes) {
  return call_->scratch.emplace_back(call_->pool.take(bytes)).bytes();
}

void Request::on_release(UniqueFunction<void()> action) {
  if (call_->on_release) {
    action = [first = std::move(call_->on_release), second = std::move(action)]() mutable {
      first();
      second();
    };
  }
  call_->on_release = std::move(action);
}

void Request::declare_max_results(std::size_t bytes) { call_->max_results = bytes; }
void Request::count_as_error() { call_->failed = true; }

void Request::reply() && {
  if (!call_->arguments.ok()) return std::move(*this).reject(Status::kGarbageArgs);
  if (!call_->reply.ok() || call_->reply.size() > channel::kMaxMessageBytes) {
    return std::move(*this).reject(Status::kSystemErr);
  }
  finish();
}

void Request::reject(const Rejection& rejection) && {
  call_->failed = !call_->silent;
  call_->reply.clear();
  call_->reply.require(
      transport::had_memory([&] { proto::encode_rejection(call_->reply, xid(), rejection); }));
  finish();
}

void Request::ignore() && {
  call_->silent = true;
  std::move(*this).reject(Status::kSystemErr);
}

void Request::finish() {
  channel::ServerCallHandle call(std::exchange(call_, nullptr));
  if (call->loop->is_inherited()) return;
  if (call->loop->is_current()) return channel::ServerChannel::finish(std::move(call));
  // The call may be all that keeps the loop alive, and a stopped loop drops it.
  const std::shared_ptr<transport::Loop> loop = call->loop;
  loop->post(
      [call = std::move(call)]() mutable { channel::ServerChannel::finish(std::move(call)); });
}

}  // namespace rdmarpc
