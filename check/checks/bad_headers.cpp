// Transport headers that a server must refuse or discard, and go on.
#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

using proto::RdmaProc;

/// Not 2, which a server may have.
constexpr std::uint32_t kUnknownVersion = 77;
constexpr std::uint32_t kUnknownProcedure = 77;
/// The words of three absent chunk lists, and of a present one.
constexpr std::uint32_t kAbsent = 0;
constexpr std::uint32_t kPresent = 1;

/// A Send that is spelled out, since the codec makes only sound ones.
struct Malformed {
  std::uint32_t version = proto::kRdmaVersion;
  std::uint32_t procedure = static_cast<std::uint32_t>(RdmaProc::kMsg);
  std::vector<std::uint32_t> body{kAbsent, kAbsent, kAbsent};
  bool with_call = true;

  /// Returns the XID.
  std::uint32_t send(Peer& peer) const {
    const Call call = peer.session().null_call();
    DataWriter out;
    out.words(call.header.xid, version, peer.window(), procedure);
    for (const std::uint32_t word : body) out.u32(word);
    if (with_call) out.fixed(call.payload);
    peer.send_bytes(out.written());
    return call.header.xid;
  }
};

constexpr std::uint32_t word_of(RdmaProc procedure) {
  return static_cast<std::uint32_t>(procedure);
}

/// `otherwise` is the verdict on any answer but the error.
Reply require_error(Peer& peer, const Malformed& message, proto::RdmaErrcode error,
                    Verdict otherwise = Verdict::kBrokenMust) {
  constexpr Citation kErrorFields{8166, "4.5"};
  const std::uint32_t xid = message.send(peer);
  Result<Reply> reply = peer.try_receive();
  if (!reply) throw Finding(otherwise, "no RDMA_ERROR: " + reply.error().message);
  if (!reply->is_decoded || !reply->is_error() || reply->header.err != error)
    throw Finding(otherwise, reply->describe() + ", which is not the error for this");
  if (reply->header.xid != xid) broken(kErrorFields, "{} with another XID", reply->describe());
  if (reply->header.vers != message.version) {
    broken(kErrorFields, "{} of version {}, and the call had {}", reply->describe(),
           reply->header.vers, message.version);
  }
  return *std::move(reply);
}

std::string gets_err_chunk(Session& session, const Malformed& message,
                           Verdict otherwise = Verdict::kBrokenMust) {
  Peer peer(session);
  peer.ping();
  require_error(peer, message, proto::RdmaErrcode::kChunk, otherwise);
  return "ERR_CHUNK";
}

/// A later call's reply shows that the server has seen the message. It needs a second credit, since
/// a discarded message keeps its own.
std::string is_discarded(Session& session, const Malformed& message) {
  Peer peer(session);
  peer.ping();
  if (peer.window() < 2) skip("the server grants only one credit");
  message.send(peer);
  const Call later = session.null_call();
  peer.send(later);
  const Result<Reply> reply = peer.try_receive();
  if (!reply) broken("for the next call, {}", reply.error().message);
  if (reply->header.xid != later.header.xid) broken("an answer: {}", reply->describe());
  const Result<Reply> late = peer.try_receive(Peer::kGrace);
  if (late) broken("an answer: {}", late->describe());
  if (peer.failure()) broken("{}", late.error().message);
  return "no answer, and a reply to the next call";
}

std::string unknown_version(Session& session) {
  Peer peer(session);
  peer.ping();
  const proto::TransportHeader error =
      require_error(peer, {.version = kUnknownVersion}, proto::RdmaErrcode::kVers).header;
  if (error.vers_low > proto::kRdmaVersion || error.vers_high < proto::kRdmaVersion)
    broken("ERR_VERS for versions {} to {}, which leaves out 1", error.vers_low, error.vers_high);
  return fmt::format("ERR_VERS for versions {} to {}", error.vers_low, error.vers_high);
}

std::string unknown_procedure(Session& session) {
  return gets_err_chunk(session, {.procedure = kUnknownProcedure});
}

std::string nomsg_without_chunks(Session& session) {
  return gets_err_chunk(session, {.procedure = word_of(RdmaProc::kNomsg), .with_call = false});
}

std::string truncated_read_list(Session& session) {
  return gets_err_chunk(session, {.body = {kPresent, 0, 0, 0}, .with_call = false});
}

std::string huge_segment_count(Session& session) {
  // Times 16 bytes, this count is 0 in 32 bits.
  return gets_err_chunk(session, {.body = {kAbsent, kPresent, 0x1000'0000, kAbsent, kAbsent}});
}

/// The error is only a SHOULD.
std::string retired_msgp(Session& session) {
  return gets_err_chunk(
      session, {.procedure = word_of(RdmaProc::kMsgp), .body = {4, 4, kAbsent, kAbsent, kAbsent}},
      Verdict::kWeakness);
}

/// A server may also go by the header's XID alone (RFC 8166, 4.2.1).
std::string differing_xids(Session& session) {
  Peer peer(session);
  peer.ping();
  Call call = session.null_call();
  call.header.xid = session.null_call().header.xid;
  peer.send(call);
  const Result<Reply> reply = peer.try_receive();
  if (!reply) broken("no RDMA_ERROR: {}", reply.error().message);
  require_xid(call, *reply);
  return fmt::format("{}, under the header's XID", reply->describe());
}

std::string short_message(Session& session) {
  return is_discarded(session, {.body = {kAbsent, kAbsent}, .with_call = false});
}

std::string retired_done(Session& session) {
  return is_discarded(session, {.procedure = word_of(RdmaProc::kDone), .with_call = false});
}

std::string error_from_requester(Session& session) {
  const auto err_vers = static_cast<std::uint32_t>(proto::RdmaErrcode::kVers);
  return is_discarded(
      session,
      {.procedure = word_of(RdmaProc::kError), .body = {err_vers, 1, 1}, .with_call = false});
}

/// Any error will do here, since other checks judge which it is.
std::optional<std::uint32_t> grant_in_an_error(Peer& peer) {
  Malformed{.procedure = kUnknownProcedure}.send(peer);
  const Result<Reply> reply = peer.try_receive();
  if (!reply || !reply->is_error()) return std::nullopt;
  return reply->header.credit;
}

std::string grant_in_error(Session& session) {
  Peer peer(session);
  peer.ping();
  const std::optional<std::uint32_t> grant = grant_in_an_error(peer);
  if (!grant) skip("the server sent no RDMA_ERROR");
  if (*grant == 0) broken("an RDMA_ERROR with a grant of 0");
  return fmt::format("an RDMA_ERROR with a grant of {}", *grant);
}

/// A server that does not replace a refused call's Receive runs out of them.
std::string errors_free_credits(Session& session) {
  constexpr std::uint32_t kMostErrors = 1024;
  constexpr std::uint32_t kSpareReceives = 16;
  Peer peer(session);
  peer.ping();
  const std::optional<std::uint32_t> grant = grant_in_an_error(peer);
  if (!grant) skip("the server sent no RDMA_ERROR");
  const std::uint32_t count = std::min(*grant, kMostErrors) + kSpareReceives;
  for (std::uint32_t errors = 1; errors < count; ++errors) {
    if (!grant_in_an_error(peer)) weak("no more answers after {} errors", errors);
  }
  peer.ping();
  return fmt::format("{} errors, and then a reply", count);
}

}  // namespace

Checks bad_header_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"unknown-version", {8166, "4.5.1"}, kFaults, "a call of version 77", unknown_version},
      {"unknown-procedure", {8166, "4.5.2"}, kFaults, "an rdma_proc of 77", unknown_procedure},
      {"nomsg-without-chunks", {8166, "4.5.2"}, kFaults,
       "RDMA_NOMSG with no chunk", nomsg_without_chunks},
      {"truncated-list", {8166, "4.5.2"}, kFaults,
       "a Send that ends inside a read segment", truncated_read_list},
      {"huge-segment-count", {8166, "4.5.2"}, kFaults,
       "a Write chunk that claims 2^28 segments", huge_segment_count},
      {"differing-xids", {8166, "4.5.2"}, kFaults,
       "one XID in the header, and another in the RPC message", differing_xids},
      {"rdma-msgp", {8166, "4.6.1"}, kFaults, "RDMA_MSGP", retired_msgp},
      {"short-message", {8166, "4.5"}, kFaults, "a Send of 24 bytes", short_message},
      {"rdma-done", {8166, "4.6.2"}, kFaults, "RDMA_DONE", retired_done},
      {"rdma-error", {8166, "4.2.4"}, kFaults, "RDMA_ERROR", error_from_requester},
      {"grant-in-error", {8166, "3.3.1"}, kFaults, "an rdma_proc of 77", grant_in_error},
      {"errors-free-credits", {8166, "4.5"}, kFaults,
       "more bad headers than the grant, one at a time", errors_free_credits}};
  // clang-format on
}

}  // namespace rdmarpc::check
