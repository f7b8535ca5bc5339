#include "proto/rpc_message.h"

#include <fmt/core.h>

#include "proto/bytes.h"

namespace rdmarpc::proto {
namespace {

constexpr std::uint32_t kRpcVersion = 2;
constexpr std::uint32_t kAuthNone = 0;
constexpr std::uint32_t kAuthSys = 1;
constexpr std::uint32_t kMaxAuthBytes = 400;
constexpr std::uint32_t kMaxMachineName = 255;
constexpr std::uint32_t kMaxGids = 16;
constexpr std::uint32_t kMsgAccepted = 0;
constexpr std::uint32_t kMsgDenied = 1;
constexpr std::uint32_t kSuccess = 0;
constexpr std::uint32_t kRpcMismatch = 0;
constexpr std::uint32_t kAuthError = 1;

void encode_auth_none(XdrWriter& out) { out.words(kAuthNone, 0); }

void encode_auth_sys(XdrWriter& out, const AuthSys& auth) {
  if (!out.require(auth.machine_name.size() <= kMaxMachineName && auth.gids.size() <= kMaxGids)) {
    return;
  }
  out.words(kAuthSys, 20 + xdr_padded(auth.machine_name.size()) + 4 * auth.gids.size(), auth.stamp);
  out.string(auth.machine_name);
  out.words(auth.uid, auth.gid, auth.gids.size());
  for (const std::uint32_t gid : auth.gids) out.u32(gid);
}

Rejection auth_error(AuthStat why) { return {.status = Status::kAuthError, .auth = why}; }

void encode_reply_start(XdrWriter& out, std::uint32_t xid, std::uint32_t reply_stat) {
  out.u32(xid);
  out.u32(static_cast<std::uint32_t>(MessageType::kReply));
  out.u32(reply_stat);
  if (reply_stat == kMsgAccepted) encode_auth_none(out);
}

/// Some servers leave out the range, and Linux never reads it.
Rejection decode_mismatch(XdrReader& in, Status status) {
  if (in.rest().size() < 8) return {.status = status};
  return {.status = status, .low = in.u32(), .high = in.u32()};
}

std::string describe(const Rejection& r) {
  switch (r.status) {
    case Status::kProgUnavail:
      return "the server does not have this program (PROG_UNAVAIL)";
    case Status::kProgMismatch:
      if (r.high == 0) return "the server does not have this version or procedure (PROG_MISMATCH)";
      return fmt::format("the server has only versions {} to {} of this program (PROG_MISMATCH)",
                         r.low, r.high);
    case Status::kProcUnavail:
      return "the server does not have this procedure (PROC_UNAVAIL)";
    case Status::kGarbageArgs:
      return "the server could not decode the arguments (GARBAGE_ARGS)";
    case Status::kSystemErr:
      break;
    case Status::kRpcMismatch:
      if (r.high == 0) return "the server does not speak RPC version 2 (RPC_MISMATCH)";
      return fmt::format("the server speaks only RPC versions {} to {} (RPC_MISMATCH)", r.low,
                         r.high);
    case Status::kAuthError:
      return fmt::format("the server refused the credentials (AUTH_ERROR, auth_stat {}){}",
                         static_cast<std::uint32_t>(r.auth),
                         r.auth == AuthStat::kTooWeak
                             ? ": it wants stronger ones, such as Kerberos, or a privileged port"
                             : "");
    case Status::kErrVers:
      return fmt::format("the server speaks only RPC-over-RDMA versions {} to {} (ERR_VERS)", r.low,
                         r.high);
    case Status::kErrChunk:
      return "the server could not use the call's chunks (ERR_CHUNK): the call is over its size "
             "limit, the reply is larger than the call allowed for, or the Read depth is 0";
  }
  return "the server failed to carry out the call (SYSTEM_ERR)";
}

/// A sound header with an empty verifier. For any other, it leaves `in` as it is.
bool decode_usual_call(XdrReader& in, CallHeader& header) {
  XdrReader ahead = in;
  const auto [xid, type, rpc_version, program, version, number, flavor, credential_bytes] =
      ahead.words<8>();
  if (static_cast<MessageType>(type) != MessageType::kCall || rpc_version != kRpcVersion)
    return false;
  header.has_auth_sys = flavor == kAuthSys;
  const bool has_sound_credential =
      header.has_auth_sys ? credential_bytes <= kMaxAuthBytes &&
                                decode_auth_sys(ahead.fixed(credential_bytes), header.auth_sys)
                          : flavor == kAuthNone && credential_bytes == 0;
  if (!has_sound_credential || ahead.u64() != 0 || !ahead.ok()) return false;
  header.xid = xid;
  header.procedure = {program, version, number};
  in = ahead;
  return true;
}

}  // namespace

Procedure peek_procedure(Bytes call) {
  XdrReader in(call);
  in.fixed(12);
  return {.program = in.u32(), .version = in.u32(), .number = in.u32()};
}

void encode_call(XdrWriter& out, std::uint32_t xid, const Procedure& procedure,
                 const AuthSys* auth) {
  if (auth == nullptr) {
    return out.words(xid, MessageType::kCall, kRpcVersion, procedure.program, procedure.version,
                     procedure.number, kAuthNone, 0, kAuthNone, 0);
  }
  out.words(xid, MessageType::kCall, kRpcVersion, procedure.program, procedure.version,
            procedure.number);
  encode_auth_sys(out, *auth);
  encode_auth_none(out);
}

bool decode_auth_sys(Bytes body, AuthSys& auth) {
  XdrReader in(body);
  auth.stamp = in.u32();
  auth.machine_name = in.string(kMaxMachineName);
  auth.uid = in.u32();
  auth.gid = in.u32();
  auth.gids.resize(in.count(kMaxGids));
  for (std::uint32_t& gid : auth.gids) gid = in.u32();
  return in.ok();
}

std::optional<Rejection> decode_call(XdrReader& in, CallHeader& header) {
  if (decode_usual_call(in, header)) return std::nullopt;
  header.xid = in.u32();
  in.require(static_cast<MessageType>(in.u32()) == MessageType::kCall);
  if (const std::uint32_t version = in.u32(); in.ok() && version != kRpcVersion) {
    return Rejection{.status = Status::kRpcMismatch, .low = kRpcVersion, .high = kRpcVersion};
  }
  header.procedure = {.program = in.u32(), .version = in.u32(), .number = in.u32()};
  if (!in.ok()) return Rejection{.status = Status::kGarbageArgs};

  const std::uint32_t flavor = in.u32();
  const Bytes credential = in.opaque(kMaxAuthBytes);
  header.has_auth_sys = flavor == kAuthSys;
  in.require(header.has_auth_sys ? decode_auth_sys(credential, header.auth_sys)
                                 : flavor == kAuthNone);
  if (!in.ok()) return auth_error(AuthStat::kBadCred);

  in.require(in.u32() == kAuthNone);
  in.opaque(kMaxAuthBytes);
  if (!in.ok()) return auth_error(AuthStat::kBadVerf);
  return std::nullopt;
}

void encode_success(XdrWriter& out, std::uint32_t xid) {
  out.words(xid, MessageType::kReply, kMsgAccepted, kAuthNone, 0, kSuccess);
}

void encode_rejection(XdrWriter& out, std::uint32_t xid, const Rejection& rejection) {
  const Status status = rejection.status;
  if (status == Status::kAuthError) {
    encode_reply_start(out, xid, kMsgDenied);
    out.u32(kAuthError);
    out.u32(static_cast<std::uint32_t>(rejection.auth));
  } else if (status == Status::kRpcMismatch) {
    encode_reply_start(out, xid, kMsgDenied);
    out.u32(kRpcMismatch);
  } else {
    encode_reply_start(out, xid, kMsgAccepted);
    out.u32(static_cast<std::uint32_t>(std::min(status, Status::kSystemErr)));
  }
  if (status == Status::kRpcMismatch || status == Status::kProgMismatch) {
    out.u32(rejection.low);
    out.u32(rejection.high);
  }
}

std::optional<Rejection> decode_reply(XdrReader& in) {
  XdrReader ahead = in;
  const auto [xid, type, reply_stat, flavor, verifier_bytes, status_word] = ahead.words<6>();
  if (ahead.ok() && static_cast<MessageType>(type) == MessageType::kReply &&
      reply_stat == kMsgAccepted && verifier_bytes == 0 && status_word == kSuccess) {
    in = ahead;
    return std::nullopt;
  }
  in.u32();
  in.require(static_cast<MessageType>(in.u32()) == MessageType::kReply);
  if (in.count(kMsgDenied) == kMsgDenied) {
    if (in.count(kAuthError) == kAuthError) return auth_error(static_cast<AuthStat>(in.u32()));
    return decode_mismatch(in, Status::kRpcMismatch);
  }
  in.u32();
  in.opaque(kMaxAuthBytes);
  const std::uint32_t accept_stat = in.count(static_cast<std::uint32_t>(Status::kSystemErr));
  if (accept_stat == kSuccess) return std::nullopt;
  const auto status = static_cast<Status>(accept_stat);
  if (status == Status::kProgMismatch) return decode_mismatch(in, status);
  return Rejection{.status = status};
}

Error rejection_error(const Rejection& rejection) {
  // ERR_CHUNK also answers a reply that did not fit, after the procedure ran (RFC 8267, 4).
  return {.kind = ErrorKind::kRejected,
          .message = describe(rejection),
          .may_have_run =
              rejection.status == Status::kSystemErr || rejection.status == Status::kErrChunk,
          .rejection = rejection};
}

}  // namespace rdmarpc::proto
