#include "tests/support/endpoint.h"

#include "tests/support/wire.h"
#include "transport/url.h"

namespace rdmarpc::test {

using namespace transport;

std::string Endpoint::listen(const QueuePairOptions& options) {
  listener_ =
      must(provider_->listen(world_.any_address(), [this, options](Result<Incoming> incoming) {
        queue_pair = incoming->accept(*provider_, options);
        queue_pair->start(*this);
      }));
  return world_.url(listener_->address());
}

void Endpoint::connect(const std::string& url, const QueuePairOptions& options) {
  const transport::Url parsed = must(transport::parse_url(url));
  queue_pair = provider_->connect(must(resolve(parsed.host, parsed.port)).front(), options);
  queue_pair->start(*this);
  world_.run_until([&] { return link || closed; });
}

RemoteAddress Endpoint::expose(const Data& content, Access access) {
  const RemoteAddress address = must(queue_pair->reserve_key(keep(content), access));
  exposed_[address.key] = &kept_.back();
  wait_for(post({{.opcode = Opcode::kBind, .remote = address}}));
  return address;
}

WorkId Endpoint::post(const std::vector<WorkRequest>& chain) {
  queue_pair->post(++last_id_, chain);
  return last_id_;
}

void Endpoint::wait_for(WorkId id) {
  world_.run_until([&] { return closed || std::ranges::count(completions, id) > 0; });
  if (std::ranges::count(completions, id) != 1) FAIL("closed: " << must(closed).message);
}

void Endpoint::send(const Data& message, std::optional<std::uint32_t> invalidate) {
  post({{invalidate ? Opcode::kSendInvalidate : Opcode::kSend,
         keep(message),
         {invalidate.value_or(0)}}});
}

void Endpoint::write(const Data& content, RemoteAddress to) {
  post({{Opcode::kWrite, keep(content), to}});
}

MutableBytes Endpoint::start_read(std::size_t size, RemoteAddress from) {
  const MutableBytes sink = sinks_.emplace_back(queue_pair->sink_pool().take(size)).bytes();
  post({{Opcode::kRead, sink, from}});
  return sink;
}

Data Endpoint::read(std::size_t size, RemoteAddress from) {
  const MutableBytes sink = start_read(size, from);
  wait_for(last_id_);
  return sink;
}

Endpoint::Received Endpoint::receive() {
  world_.run_until([&] { return closed || !inbox.empty(); });
  if (inbox.empty()) FAIL("closed: " << must(closed).message);
  Received received = std::move(inbox.front());
  inbox.pop_front();
  if (!closed) queue_pair->post_receives(1);
  return received;
}

Endpoint::Received Endpoint::receive_call() {
  Received first = receive();
  const std::uint32_t xid = word_at(first.message, 0);
  const Data request =
      encode({.xid = xid, .credit = word_at(first.message, 2)}) + rpc_call(xid, {});
  if (first.message != request) return first;
  send(encode({.xid = xid, .credit = 1}) + rpc_reply(xid, 1));
  return receive();
}

Error Endpoint::wait_until_closed() {
  world_.run_until([&] { return closed.has_value(); });
  return must(closed);
}

}  // namespace rdmarpc::test
