// The Position Zero Read chunk and the Reply chunk, as far as procedure 0 can use them.
#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

Reply long_null_call(Session& session, std::size_t segments) {
  Peer peer(session);
  Call call = session.null_call();
  call.make_long(peer, segments);
  Reply reply = peer.exchange(call);
  results(call, reply);
  return reply;
}

std::string long_call(Session& session) { return long_null_call(session, 1).describe(); }

std::string long_call_in_segments(Session& session) {
  return long_null_call(session, kManySegments).describe();
}

std::string empty_read_list(Session& session) {
  const std::size_t segments = long_null_call(session, 1).header.read_list.size();
  if (segments > 0) broken("a reply with a Read list of {} segments", segments);
  return "a reply with an empty Read list";
}

std::string reply_chunk_returned(Session& session) {
  Peer peer(session);
  Call call = session.null_call();
  call.offer_reply_chunk(peer, {12, 1000, 1000});
  const Reply reply = peer.exchange(call);
  results(call, reply);
  const std::size_t placed = reply_chunk_data(call, reply).size();
  if (reply.header.proc == proto::RdmaProc::kMsg && placed > 0)
    broken("a Short reply whose Reply chunk claims {} bytes", placed);
  return fmt::format("{}, and the chunk as {}", reply.describe(),
                     describe(reply.header.reply_chunk));
}

}  // namespace

Checks long_message_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"long-call", {8166, "3.5.3"}, kNothing, "procedure 0 as a Long Call", long_call},
      {"long-call-segments", {8166, "3.5.3"}, kNothing,
       "a Long Call in 16 segments that split its words", long_call_in_segments},
      {"empty-read-list", {8166, "4.3.1"}, kNothing, "a call with a Read list", empty_read_list},
      {"reply-chunk-returned", {8166, "4.3.3"}, kNothing,
       "a Reply chunk that the reply does not need", reply_chunk_returned}};
  // clang-format on
}

}  // namespace rdmarpc::check
