#include "rpc/client/call_outcome.h"

#include <fmt/format.h>

#include "proto/rpc_message.h"

namespace rdmarpc::detail {
namespace {

/// No server refuses a smaller call for its size.
constexpr std::size_t kAlwaysTakenBytes = 4 * kKiB;
/// Servers that close the connection on a large call take at least this.
constexpr std::size_t kUsuallyTakenBytes = kMiB;

/// No status means "too large", and neither does a closed connection. So where that may be the
/// cause, the message gives the sizes.
std::string sizes_for(const Error& failure, PendingCall& call) {
  call.message.set_reduced(false);
  const std::size_t bytes = call.message.size();
  const Status status = failure.rejection.value_or(Rejection()).status;
  if (status == Status::kErrChunk) {
    std::string text = fmt::format("; the call has {} bytes, and allowed for {} bytes of results",
                                   bytes, call.max_result_bytes);
    for (const channel::ResultSink& sink : call.sinks) {
      text += fmt::format(" and a bulk result of {}", sink.capacity);
    }
    return text;
  }
  const bool was_cut = failure.kind == ErrorKind::kDisconnected && failure.may_have_run;
  if ((status == Status::kGarbageArgs && bytes > kAlwaysTakenBytes) ||
      (was_cut && bytes > kUsuallyTakenBytes)) {
    return fmt::format("; the call has {} bytes, which may be over the server's limit", bytes);
  }
  return {};
}

}  // namespace

// NOLINTNEXTLINE(*-exception-escape): had_memory() catches all that this can throw.
std::optional<Error> failure_of(PendingCall& call, std::string_view server) noexcept {
  std::optional<Error> failure = std::move(call.failure);
  if (!failure) {
    XdrReader in(call.reply);
    const std::optional<Rejection> rejection = proto::decode_reply(in);
    call.results = in.rest();
    if (in.ok() && !rejection) return std::nullopt;
    failure = transport::make_error(ErrorKind::kProtocol, {server, " sent a malformed RPC reply"});
    failure->may_have_run = true;
    if (in.ok()) transport::had_memory([&] { failure = proto::rejection_error(*rejection); });
  }
  failure->may_have_run = failure->may_have_run || call.sends > 1;
  transport::had_memory([&] { failure->message += sizes_for(*failure, call); });
  return failure;
}

std::optional<std::string> warning_for(const PendingCall& call) {
  std::uint64_t allowed = xdr_padded(call.max_result_bytes);
  for (const channel::ResultSink& sink : call.sinks) {
    allowed += sink.placed ? 0 : xdr_padded(sink.capacity);
  }
  if (call.results.size() <= allowed) return std::nullopt;
  const Procedure called = proto::peek_procedure(call.message.written());
  return fmt::format(
      "procedure {} of program {}, version {}, gave {} bytes of results, and the call allowed for "
      "{} "
      "(MAX_REPLY, or max_results); on RDMA such a call can fail",
      called.number, called.program, called.version, call.results.size(), allowed);
}

}  // namespace rdmarpc::detail
