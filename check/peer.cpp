#include "check/peer.h"

#include "check/finding.h"

namespace rdmarpc::check {
namespace {

constexpr std::uint32_t kUsualInlineBytes = 4096;
constexpr std::uint32_t kUsualIrd = 128;
/// For the Binds of the longest chunk list, beside a Send for each credit.
constexpr std::uint32_t kSlotsForBinds = 128;
/// Between two calls of Plan::poll.
constexpr transport::Duration kLongestTurn = std::chrono::milliseconds(100);
/// A segment starts this far into its key's memory, so that its offset is never 0.
constexpr std::size_t kLeadBytes = 8;

/// What any reply to a sound call must keep to, whatever the check is about.
void require_common_rules(const Reply& reply, const proto::PrivateData& announced) {
  if (!reply.is_decoded || reply.is_error()) return;
  const proto::TransportHeader& header = reply.header;
  if (header.vers != proto::kRdmaVersion)
    broken({8166, "4.2.2"}, "a reply of version {}", header.vers);
  if (header.credit == 0) broken({8166, "3.3.1"}, "a reply with a grant of 0");
  if (!header.read_list.empty()) broken({8166, "4.3.1"}, "a reply with a Read list");
  if (header.proc == proto::RdmaProc::kMsg && XdrReader(reply.payload).u32() != header.xid)
    broken({8166, "4.2.1"}, "a reply whose RPC message has another XID than its header");
  if (reply.send.size() > announced.receive_bytes) {
    broken({8166, "3.3.2"}, "{}, over the inline threshold of {}", reply.describe(),
           announced.receive_bytes);
  }
  if (reply.invalidated && !announced.remote_invalidation)
    broken({8797, "4.1"}, "a Send With Invalidate, though our R is clear");
}

}  // namespace

Peer::Peer(Session& session, Offer offer) : session_(session), offer_(std::move(offer)) {
  const transport::Tuning& tuning = session.url().tuning;
  const std::uint32_t inline_bytes = tuning.inline_bytes.value_or(kUsualInlineBytes);
  if (!offer_.private_data) {
    announced_ = {.remote_invalidation = offer_.remote_invalidation,
                  .send_bytes = offer_.send_bytes.value_or(inline_bytes),
                  .receive_bytes = offer_.receive_bytes.value_or(inline_bytes)};
  }
  offer_.credits = std::min(offer_.credits, tuning.credits.value_or(offer_.credits));
  queue_pair_ = session.provider().connect(session.address, options());
  queue_pair_->start(*this);
  if (wait(session.plan().timeout, [this] { return established_; })) return;
  Error error = failure_.value_or(Error{ErrorKind::kTimedOut, "timed out"});
  error.message =
      fmt::format("cannot connect to {}: {}", session.address.to_string(), error.message);
  throw Exception(error);
}

transport::QueuePairOptions Peer::options() const {
  const transport::Tuning& tuning = session_.url().tuning;
  transport::QueuePairOptions options;
  options.send_slots = offer_.credits + kSlotsForBinds;
  // More and larger Receives than we announce, so that an excess is seen, and is not just fatal.
  options.receives = offer_.credits + 1;
  options.receive_bytes = std::max(announced_.receive_bytes, kUsualInlineBytes);
  options.ird = offer_.ird.value_or(tuning.ird.value_or(kUsualIrd));
  options.crc = tuning.crc.value_or(true);
  options.mpa_revision = tuning.mpa.value_or(2);
  options.route = tuning.route();
  options.ack_timeout = tuning.ack_timeout;
  options.relaxed_ordering = tuning.relaxed.value_or(true);
  return options;
}

std::vector<std::byte> Peer::private_data(const transport::Capabilities& capabilities) {
  if (!capabilities.accepts_invalidate) announced_.remote_invalidation = false;
  return offer_.private_data.value_or(proto::encode_private_data(announced_));
}

void Peer::on_established(const transport::Link& link) {
  link_ = link;
  agreed_ = proto::agree(announced_, proto::decode_private_data(link.peer_private_data));
  free_slots_ = link.capabilities.send_slots;
  offer_.credits = std::min(offer_.credits, link.capabilities.receives);
  established_ = true;
}

void Peer::on_receive(Bytes message, std::optional<std::uint32_t> invalidated) {
  const Reply& reply = received_.emplace_back(message, invalidated);
  if (reply.is_decoded) grant_ = reply.header.credit;
}

MutableBytes Peer::take_memory(std::size_t size) {
  return memory_.emplace_back(session_.context().pool->take(size)).bytes();
}

Chunk Peer::expose(const Lengths& lengths, transport::Access access) {
  if (access == transport::Access::kRemoteRead && options().ird == 0)
    skip("the URL's ird=0 allows no Read chunk");
  if (failure_) throw Exception(lost_or_late({}));
  Chunk chunk;
  for (const std::uint32_t length : lengths) {
    const MutableBytes memory = take_memory(kLeadBytes + length);
    std::ranges::fill(memory, kUntouched);
    const transport::RemoteAddress remote = queue_pair_->reserve_key(memory, access).value();
    binds_.push_back({.opcode = transport::Opcode::kBind, .local = memory, .remote = remote});
    chunk.segments.push_back({remote.key, length, remote.offset + kLeadBytes});
    chunk.memory.push_back(memory.subspan(kLeadBytes));
  }
  return chunk;
}

void Peer::send_bytes(Bytes message) {
  if (message.size() > agreed_.send_bytes) {
    skip("its {} bytes do not fit the inline threshold of {}", message.size(), agreed_.send_bytes);
  }
  const MutableBytes copy = take_memory(message.size());
  copy_bytes(message, copy);
  std::vector<transport::WorkRequest> chain = std::exchange(binds_, {});
  chain.push_back({.opcode = transport::Opcode::kSend, .local = copy});
  if (chain.size() > link_.capabilities.send_slots) skip("this device's send queue is too short");
  const transport::Duration limit = session_.plan().timeout;
  if (!wait(limit, [&] { return free_slots_ >= chain.size(); }) || failure_)
    throw Exception(lost_or_late(limit));
  free_slots_ -= chain.size();
  queue_pair_->post(chain.size(), chain);
}

void Peer::send(Call call) {
  call.header.credit = offer_.credits;
  send_bytes(call.encode());
}

Result<Reply> Peer::try_receive(transport::Duration limit) {
  if (!wait(limit, [this] { return !received_.empty(); })) return lost_or_late(limit);
  Reply reply = std::move(received_.front());
  received_.pop_front();
  // Only now, so that a server cannot fill our memory with messages that nobody asked for.
  if (!failure_) queue_pair_->post_receives(1);
  try {
    require_common_rules(reply, announced_);
  } catch (const Finding& finding) {
    // The check goes on, since it may have more to say of this reply.
    if (!session_.breach) session_.breach.emplace(finding);
  }
  return reply;
}

Reply Peer::exchange(const Call& call) {
  send(call);
  Reply reply = try_receive().value();
  require_xid(call, reply);
  return reply;
}

void Peer::ping() {
  const Call call = session_.null_call();
  results(call, exchange(call));
}

bool Peer::wait(transport::Duration limit, const std::function<bool()>& done) {
  transport::Loop& loop = *session_.context().loop;
  const transport::TimePoint end = loop.after(limit);
  while (!done() && !failure_) {
    session_.plan().poll();
    const transport::Duration left = end - loop.now();
    loop.turn(std::clamp(left, transport::Duration::zero(), kLongestTurn));
    if (left <= transport::Duration::zero()) break;
  }
  return done();
}

Error Peer::lost_or_late(transport::Duration limit) const {
  if (!failure_) {
    return {ErrorKind::kTimedOut,
            fmt::format("no answer in {:g} s", std::chrono::duration<double>(limit).count())};
  }
  Error error = *failure_;
  error.message = "the connection was lost: " + error.message;
  return error;
}

void require_xid(const Call& call, const Reply& reply) {
  if (reply.header.xid == call.header.xid) return;
  broken({8166, "4.2.1"}, "{} with XID {:#x}, and the call had {:#x}", reply.describe(),
         reply.header.xid, call.header.xid);
}

}  // namespace rdmarpc::check
