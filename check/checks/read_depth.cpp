// How a server issues more Reads than our IRD allows at once.
#include "check/checks/checks.h"
#include "check/read_timing.h"

namespace rdmarpc::check {
namespace {

/// Servers drop a client that owes them data for long.
constexpr transport::Duration kLongestHold = std::chrono::seconds(3);

Peer connect_with_small_ird(Session& session) try {
  if (Peer(session).link().mpa_revision == 1)
    skip("MPA revision 1 does not tell the server our IRD");
  return Peer(session, {.ird = kSmallIrd});
} catch (const Exception& failure) {
  Peer(session).ping();  // Shows that the IRD was the cause.
  // A server may refuse an IRD that is too small for it, but not accept it with a larger ORD.
  if (failure.error().kind == ErrorKind::kProtocol) broken({6581, "9.1"}, "{}", failure.what());
  if (failure.error().kind != ErrorKind::kUnreachable) throw;
  skip("the server refuses an IRD of {}, which is allowed", kSmallIrd);
}

/// A WRITE if there is a path, and otherwise a Long Call.
Call call_with_many_reads(Peer& peer) {
  constexpr std::size_t kSize = kManySegments * kKiB;
  Session& session = peer.session();
  if (!session.plan().directory) {
    Call call = session.null_call();
    call.make_long(peer, kManySegments);
    return call;
  }
  Call call = session.call(nfs3::write(make_file(peer).handle, 0, session.random_data(kSize)));
  call.reduce(peer, uneven(kSize, kManySegments));
  return call;
}

/// For a connection that holds its Read Responses. Returns the Reads that have come by then.
std::size_t await_reads(Peer& peer) {
  const auto reads = [&] { return peer.queue_pair().unanswered_reads(); };
  if (!peer.wait(peer.session().plan().timeout, [&] { return reads() > 0; }) && !peer.failure())
    weak("no Read came for the call's chunk");
  peer.wait(Peer::kGrace, [] { return false; });
  return reads();
}

std::string keeps_to_ird(Session& session) {
  Peer peer = connect_with_small_ird(session);
  peer.ping();
  const Call call = call_with_many_reads(peer);
  if (!peer.queue_pair().hold_read_responses(true)) {
    results(call, peer.exchange(call));
    return "a reply, so the adapter, which enforces IRD, saw no excess";
  }
  peer.send(call);
  const std::size_t reads = await_reads(peer);
  // Our provider, like an adapter, ends the connection at the first Read too many.
  if (peer.failure() && peer.failure()->kind == ErrorKind::kProtocol && reads >= peer.link().ird)
    broken("more than {} Reads outstanding", reads);
  peer.queue_pair().hold_read_responses(false);
  const Reply reply = peer.try_receive().value();
  require_xid(call, reply);
  results(call, reply);
  return fmt::format("{} outstanding while we answered none", reads);
}

std::string replies_pass_held_reads(Peer& peer) {
  constexpr std::uint32_t kMostCalls = 8;
  Session& session = peer.session();
  peer.send(call_with_many_reads(peer));
  await_reads(peer);
  const std::uint32_t calls = std::min(kMostCalls, peer.window() - 1);
  if (calls == 0) skip("the server grants only one credit");
  for (std::uint32_t i = 0; i < calls; ++i) peer.send(session.null_call());
  const transport::Duration hold = std::min(session.plan().timeout, kLongestHold);
  std::uint32_t answered = 0;
  while (answered < calls && peer.try_receive(hold)) ++answered;

  peer.queue_pair().hold_read_responses(false);
  for (std::uint32_t i = answered; i < calls + 1; ++i) peer.try_receive().value();
  if (answered == calls) return fmt::format("all {} answered while the Reads were held", calls);
  weak(
      "replies stall behind a Read: {} of {} came while we held the Reads for {:g} s, and the "
      "rest once we answered them",
      answered, calls, std::chrono::duration<double>(hold).count());
}

/// An adapter answers Reads by itself, so a stall shows only as a wait that comes back every time.
std::string replies_pass_running_reads(Peer& peer) {
  constexpr int kTries = 10;
  constexpr int kRoundTripsInAStall = 4;
  Session& session = peer.session();
  if (!session.plan().directory) skip("on rdma://, it needs a writable NFS path in the URL");
  const File file = make_file(peer);
  const Microseconds round_trip = usual_round_trip(peer);
  std::vector<Microseconds> waits;
  for (int i = 0; i < kTries; ++i) {
    Peer writer = connect_with_small_ird(session);
    const Progress progress = progress_during_reads(writer, file);
    // One reply may have left before the first Read, and been counted after it.
    if (progress.replies > 1)
      return fmt::format("{} replies came between one WRITE's Reads", progress.replies);
    waits.push_back(progress.time);
  }
  const Microseconds wait = median(waits);
  if (wait < kRoundTripsInAStall * round_trip) {
    skip("no reply passed the Reads, but we saw them last only {} us, and an idle call takes {} us",
         wait.count(), round_trip.count());
  }
  weak(
      "replies stall behind a Read: in {} WRITEs they waited out the Reads, for {} us; an idle "
      "call takes {} us",
      kTries, wait.count(), round_trip.count());
}

std::string replies_pass_reads(Session& session) {
  Peer peer = connect_with_small_ird(session);
  peer.ping();
  if (peer.window() < 2) skip("the server grants only one credit");
  return peer.queue_pair().hold_read_responses(true) ? replies_pass_held_reads(peer)
                                                     : replies_pass_running_reads(peer);
}

}  // namespace

Checks read_depth_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"read-depth", {5040, "6.1"}, kNothing,
       "an IRD of 2, and a Read chunk of 16 segments", keeps_to_ird},
      {"read-stall", {8166, "3.3.1"}, kNothing,
       "calls of procedure 0 behind a Read chunk of 16 segments, with an IRD of 2",
       replies_pass_reads}};
  // clang-format on
}

}  // namespace rdmarpc::check
