// When a reply may be a Send With Invalidate, and which handle it may name.
#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

void require_sight_of_invalidation(const Peer& peer) {
  if (!peer.link().capabilities.accepts_invalidate)
    skip("this device has no memory windows, so no key of ours can be invalidated");
}

void require_leave_to_set_r(const Session& session) {
  if (!session.url().tuning.invalidate.value_or(true)) skip("the URL says invalidate=off");
}

/// Servers are readiest to invalidate when a call has only one handle. Returns whether this did.
bool invalidates_sole_handle(Peer& peer) {
  require_sight_of_invalidation(peer);
  Call call = peer.session().null_call();
  call.make_long(peer);
  const Reply reply = peer.exchange(call);
  results(call, reply);
  if (reply.invalidated && !call.has_handle(*reply.invalidated))
    broken("a Send With Invalidate of {:#x}, which is not the call's handle", *reply.invalidated);
  return reply.invalidated.has_value();
}

std::string we_clear_r(Session& session) {
  Peer peer(session);
  if (invalidates_sole_handle(peer)) broken("a Send With Invalidate");
  return "a plain Send";
}

std::string we_set_r(Session& session) {
  require_leave_to_set_r(session);
  Peer peer(session, {.remote_invalidation = true});
  if (!invalidates_sole_handle(peer)) return "a plain Send";
  if (!peer.agreed().remote_invalidation)
    broken("a Send With Invalidate, from a server whose own R is clear");
  return "a Send With Invalidate, from a server that sets R";
}

/// The first call has two handles, so one stays valid for a confused server to name later.
std::string own_handle_only(Session& session) {
  require_leave_to_set_r(session);
  Peer peer(session, {.remote_invalidation = true});
  require_sight_of_invalidation(peer);
  int invalidations = 0;
  for (const std::size_t segments : {2U, 1U, 0U}) {
    Call call = session.null_call();
    if (segments > 0) call.make_long(peer, segments);
    const Reply reply = peer.exchange(call);
    if (!reply.invalidated) continue;
    if (!call.has_handle(*reply.invalidated))
      broken("a Send With Invalidate of {:#x}, which is another call's", *reply.invalidated);
    ++invalidations;
  }
  if (invalidations == 0) skip("the server invalidates nothing, which is allowed");
  return fmt::format("{} of the replies invalidated a handle, each its own call's", invalidations);
}

}  // namespace

Checks invalidation_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"invalidation-refused", {8797, "4.1"}, kNothing,
       "R clear, and a call with one handle", we_clear_r},
      {"invalidation-offered", {8797, "4.1"}, kNothing,
       "R set, and a call with one handle", we_set_r},
      {"invalidated-handle", {8797, "4.1"}, kNothing,
       "R set, and calls with two handles, one and none", own_handle_only}};
  // clang-format on
}

}  // namespace rdmarpc::check
