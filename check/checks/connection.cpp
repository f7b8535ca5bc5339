// Set-up, private data, the fixed fields and credits.
#include <set>

#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

// In the private data (RFC 8797, 4).
constexpr std::size_t kIdentifierBytes = 4;
constexpr std::size_t kVersionByte = 4;
constexpr std::size_t kFlagsByte = 5;

std::string same_xids(Session& session) {
  Peer peer(session);
  const Call call = session.null_call();
  const Reply reply = peer.exchange(call);
  results(call, reply);
  const auto inner = load_be<std::uint32_t>(rpc_message(call, reply), 0);
  if (inner != reply.header.xid)
    broken("XID {:#x} in the header, and {:#x} in the RPC message", reply.header.xid, inner);
  return fmt::format("{}, with the call's XID in both places", reply.describe());
}

std::string version_one(Session& session) {
  Peer peer(session);
  const Reply reply = peer.exchange(session.null_call());
  if (reply.header.vers != proto::kRdmaVersion) broken("version {}", reply.header.vers);
  return "version 1";
}

std::string sound_private_data(Session& session) {
  const Peer peer(session);
  const Data& theirs = peer.link().peer_private_data;
  const Data plain = proto::encode_private_data({});
  const Bytes found(std::ranges::search(theirs, Bytes(plain).first(kIdentifierBytes)).begin(),
                    theirs.end());
  if (found.empty()) skip("the server sends none, which is allowed");
  if (found.size() < plain.size()) broken("only {} of its 8 bytes", found.size());
  if (found[kVersionByte] != plain[kVersionByte])
    skip("format version {}, which we do not know", std::to_integer<int>(found[kVersionByte]));
  const int flags = std::to_integer<int>(found[kFlagsByte]);
  if (flags > 1) broken("reserved bits are set: {:#04x}", flags);
  const proto::PrivateData data = proto::decode_private_data(found);
  return fmt::format("send size {}, receive size {}, R {}", data.send_bytes, data.receive_bytes,
                     data.remote_invalidation ? "set" : "clear");
}

/// Procedure 0 takes no arguments, so even GARBAGE_ARGS shows that the Send was received.
std::string fill_inline_threshold(Peer& peer) {
  const std::uint32_t size = peer.agreed().send_bytes;
  peer.ping();
  Call call = peer.session().null_call();
  call.payload.resize(size - proto::kMinHeaderBytes);
  peer.send(call);
  const Result<Reply> reply = peer.try_receive();
  if (!reply) broken("after a Send of {} bytes, {}", size, reply.error().message);
  require_xid(call, *reply);
  if (reply->is_error()) broken("{} for a Send of {} bytes", reply->describe(), size);
  return fmt::format("an RPC reply to a Send of {} bytes", size);
}

std::string without_private_data(Session& session) {
  Peer peer(session, {.private_data = Data()});
  return fill_inline_threshold(peer);
}

std::string unknown_private_data(Session& session) {
  Peer peer(session, {.private_data = private_data_of_unknown_version()});
  return fill_inline_threshold(peer);
}

std::string announced_receive_size(Session& session) {
  Peer peer(session, {.send_bytes = proto::kMaxInlineBytes});
  return fill_inline_threshold(peer);
}

std::string grants(Session& session) {
  Peer peer(session);
  std::vector<std::uint32_t> granted;
  for (const std::uint32_t asked : {1U, 0U, UINT32_MAX}) {
    Call call = session.null_call();
    call.header.credit = asked;
    peer.send_bytes(call.encode());
    const Reply reply = peer.try_receive().value();
    require_xid(call, reply);
    if (reply.header.credit == 0) broken("a grant of 0 for a request of {}", asked);
    granted.push_back(reply.header.credit);
  }
  return fmt::format("grants of {}", fmt::join(granted, ", "));
}

std::string grant_in_rejection(Session& session) {
  Peer peer(session);
  const Call call = session.call(Procedure());
  const Reply reply = peer.exchange(call);
  const std::optional<Rejection> refusal = rejection(call, reply);
  if (!refusal) skip("the server has program 0");
  if (reply.header.credit == 0) broken("{} with a grant of 0", name_of(refusal->status));
  return fmt::format("{} with a grant of {}", name_of(refusal->status), reply.header.credit);
}

/// Each reply is followed by a new call at once, which finds no Receive if the server replaces
/// them only after it has replied.
std::string full_window(Session& session) {
  constexpr std::uint32_t kRounds = 3;
  Peer peer(session, {.credits = session.url().tuning.credits.value_or(256)});
  peer.ping();
  const std::uint32_t total = kRounds * peer.window();
  std::set<std::uint32_t> in_flight;
  std::size_t most = 0;
  for (std::uint32_t sent = 0, answered = 0; answered < total; ++answered) {
    for (; sent < total && in_flight.size() < peer.window() && !peer.failure(); ++sent) {
      const Call call = session.null_call();
      in_flight.insert(call.header.xid);
      peer.send(call);
    }
    most = std::max(most, in_flight.size());
    const Result<Reply> reply = peer.try_receive();
    if (!reply) broken("after {} of {} replies, {}", answered, total, reply.error().message);
    if (in_flight.erase(reply->header.xid) == 0)
      broken({8166, "4.2.1"}, "a reply with XID {:#x}, which no call has", reply->header.xid);
    if (reply->is_error()) weak("a call was refused with {}", reply->describe());
  }
  return fmt::format("{} replies, with {} calls in flight", total, most);
}

}  // namespace

Data private_data_of_unknown_version() {
  Data unknown = proto::encode_private_data({});
  std::fill(unknown.begin() + kVersionByte, unknown.end(), std::byte{0xff});
  return unknown;
}

Checks connection_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"xid", {8166, "4.2.1"}, kNothing, "a call of procedure 0", same_xids},
      {"version", {8166, "4.2.2"}, kNothing, "a call of version 1", version_one},
      {"private-data", {8797, "4"}, kNothing, "our private data", sound_private_data},
      {"no-private-data", {8166, "3.3.3"}, kNothing,
       "no private data, and a Send of 1,024 bytes", without_private_data},
      {"unknown-private-data", {8797, "5.2"}, kNothing,
       "private data of format version 255, and a Send of 1,024 bytes", unknown_private_data},
      {"receive-size", {8797, "4.2"}, kNothing,
       "a Send as large as the server says it receives", announced_receive_size},
      {"grant", {8166, "3.3.1"}, kNothing, "requests for 1, 0 and 2^32-1 credits", grants},
      {"grant-in-rejection", {8166, "3.3.1"}, kNothing, "a call of program 0", grant_in_rejection},
      {"full-window", {8166, "3.3.1"}, kNothing,
       "as many calls at once as were granted, three times over", full_window}};
  // clang-format on
}

}  // namespace rdmarpc::check
