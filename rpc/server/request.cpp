#include <rdmarpc/request.h>

#include "rpc/channel/server_channel.h"
#include "rpc/server/connection_link.h"

namespace rdmarpc {

Request& Request::operator=(Request&& other) noexcept {
  const Request old(std::exchange(call_, std::exchange(other.call_, nullptr)));
  return *this;
}

Request::~Request() {
  if (call_ != nullptr) std::move(*this).reject(Status::kSystemErr);
}

const Procedure& Request::procedure() const { return call_->handling.header.procedure; }
std::uint32_t Request::xid() const { return call_->handling.header.xid; }

const AuthSys* Request::auth_sys() const {
  return call_->handling.header.has_auth_sys ? &call_->handling.header.auth_sys : nullptr;
}

bool Request::over_rdma() const { return call_->inbound.scheme->is_rdma(); }
bool Request::could_choose_port() const { return !call_->inbound.scheme->waives_privileged_port; }
const sockaddr& Request::peer_address() const { return *call_->inbound.peer.get(); }
std::string Request::peer() const { return call_->inbound.peer.to_string(); }
std::uint64_t Request::connection_id() const { return call_->handling.link->id(); }
XdrReader& Request::args() { return call_->handling.arguments; }
Encoder& Request::results() { return call_->handling.reply; }

std::size_t Request::room() const {
  std::size_t used = call_->handling.reply.size();
  const std::span<channel::OutboundMessage::Item> items = call_->handling.reply.items();
  for (std::size_t i = 0; i < items.size(); ++i)
    used -= bulk_room(i) ? xdr_padded(items[i].size) : 0;
  return call_->inbound.reply_room - std::min(used, call_->inbound.reply_room);
}

std::optional<std::size_t> Request::bulk_room(std::size_t index) const {
  if (!over_rdma() || index >= call_->chunks.header->write_chunk_count()) return std::nullopt;
  const std::span<const proto::Segment> chunk = call_->chunks.header->write_chunk(index);
  if (chunk.empty()) return std::nullopt;
  return proto::total_length(chunk);
}

MutableBytes Request::allocate(std::size_t bytes) {
  return call_->handling.scratch.emplace_back(call_->pool.take(bytes)).bytes();
}

void Request::on_release(UniqueFunction<void()> action) {
  call_->handling.release_actions.add(std::move(action));
}

bool Request::caller_is_gone() const { return call_->caller.is_gone(); }

bool Request::on_caller_gone(UniqueFunction<void()> action) {
  return call_->caller.watch(std::move(action));
}

void Request::declare_max_results(std::size_t bytes) { call_->handling.max_results = bytes; }
void Request::count_as_error() { call_->handling.failed = true; }
void Request::count_as_not_run() { call_->handling.started = false; }

void Request::reply() && {
  if (!call_->handling.arguments.ok()) return std::move(*this).reject(Status::kGarbageArgs);
  if (!call_->handling.reply.ok() || call_->handling.reply.size() > channel::kMaxMessageBytes) {
    return std::move(*this).reject(Status::kSystemErr);
  }
  finish();
}

void Request::reject(const Rejection& rejection) && {
  call_->handling.failed = !call_->handling.silent;
  call_->handling.reply.clear();
  call_->handling.reply.require(transport::had_memory(
      [&] { proto::encode_rejection(call_->handling.reply, xid(), rejection); }));
  finish();
}

void Request::ignore() && {
  call_->handling.silent = true;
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
