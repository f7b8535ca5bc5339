// ONC RPC call and reply headers (RFC 5531).
#pragma once

#include <optional>
#include <string>

#include <rdmarpc/error.h>
#include <rdmarpc/procedure.h>
#include <rdmarpc/xdr.h>

namespace rdmarpc::proto {

enum class MessageType : std::uint32_t { kCall = 0, kReply = 1 };

/// An accepted reply's header, with an empty verifier.
inline constexpr std::uint32_t kReplyHeaderBytes = 24;
/// The longest rejection, with an empty verifier.
inline constexpr std::uint32_t kMaxRejectionBytes = 32;
/// The top bit of a record mark (RFC 5531, 11). The other bits are the fragment's length.
inline constexpr std::uint32_t kLastFragment = 0x8000'0000;

struct MessagePrefix {
  std::uint32_t xid = 0;
  MessageType type = MessageType::kCall;
};

struct CallHeader {
  std::uint32_t xid = 0;
  Procedure procedure;
  bool has_auth_sys = false;
  AuthSys auth_sys;  // Not an optional, so that a reused header keeps its capacity.
};

/// The first two words, if the message has them.
inline std::optional<MessagePrefix> peek_prefix(Bytes message) {
  if (message.size() < 8) return std::nullopt;
  XdrReader in(message);
  return MessagePrefix{.xid = in.u32(), .type = static_cast<MessageType>(in.u32())};
}

/// What a call asks for, with zeros for the words that it lacks.
Procedure peek_procedure(Bytes call);

/// `auth` is null for AUTH_NONE. Credentials beyond the RFC's limits fail the writer.
void encode_call(XdrWriter& out, std::uint32_t xid, const Procedure& procedure,
                 const AuthSys* auth);
/// `body` is a credential's.
bool decode_auth_sys(Bytes body, AuthSys& auth);
/// Leaves `in` at the arguments, or returns the answer that a bad header gets.
std::optional<Rejection> decode_call(XdrReader& in, CallHeader& header);

void encode_success(XdrWriter& out, std::uint32_t xid);
/// A transport error has no RPC encoding, and goes as SYSTEM_ERR.
void encode_rejection(XdrWriter& out, std::uint32_t xid, const Rejection& rejection);
/// Leaves `in` at the results, or returns the rejection. A malformed header fails `in`.
std::optional<Rejection> decode_reply(XdrReader& in);

/// The error that a caller sees for a rejection.
Error rejection_error(const Rejection& rejection);

}  // namespace rdmarpc::proto
