// Sound headers whose chunks do not suit their call. The RFCs let a server refuse these in several
// ways, so each check fails only on silence, on harm, or on a success that cannot be true.
#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

constexpr std::uint32_t kItemBytes = 2048;

/// The refusal in words, whichever layer it came from.
std::optional<std::string> any_refusal(const Call& call, const Reply& reply) {
  if (const std::optional<Rejection> refusal = rejection(call, reply))
    return std::string(name_of(refusal->status));
  const std::uint32_t status = nfs3::status_of(results(call, reply));
  if (status == nfs3::kOk) return std::nullopt;
  return fmt::format("NFS status {}", status);
}

/// Nothing if the server closed the connection, as it must if it can send no reply (RFC 8166,
/// 4.5.4), and then took a new one.
std::optional<Reply> reply_or_close(Peer& peer, const Call& call) {
  peer.send(call);
  Result<Reply> reply = peer.try_receive();
  if (reply) {
    require_xid(call, *reply);
    return *std::move(reply);
  }
  if (!peer.failure()) weak("{}, and the connection stays open", reply.error().message);
  Peer(peer.session()).ping();
  return std::nullopt;
}

constexpr const char* kClosed = "the connection ended, and a new one works";

/// `spoil` gets a WRITE with a Read chunk of one segment.
std::string refuses_write(Session& session, void (*spoil)(proto::ReadSegment&)) {
  Peer peer(session);
  Call call = session.call(nfs3::write(make_file(peer).handle, 0, session.random_data(kItemBytes)));
  call.reduce(peer, {kItemBytes});
  spoil(call.header.read_list.front());
  const std::optional<Reply> reply = reply_or_close(peer, call);
  if (!reply) return kClosed;
  if (std::optional<std::string> refusal = any_refusal(call, *reply)) return *std::move(refusal);
  weak("the WRITE succeeded, with a count of {}", nfs3::decode_write(results(call, *reply)));
}

std::string unaligned_position(Session& session) {
  return refuses_write(session, [](proto::ReadSegment& segment) { segment.position -= 1; });
}

std::string position_past_end(Session& session) {
  return refuses_write(session, [](proto::ReadSegment& segment) { segment.position += 256; });
}

std::string huge_read_chunk(Session& session) {
  return refuses_write(session,
                       [](proto::ReadSegment& segment) { segment.target.length = UINT32_MAX - 3; });
}

/// The key is a real one, since an invented one might name other memory of this process.
std::string unreadable_chunk(Session& session) {
  return refuses_write(session, [](proto::ReadSegment& segment) { segment.target.offset += kMiB; });
}

/// A server that trusts the length word stores whatever its buffer held before.
std::string chunk_shorter_than_item(Session& session) {
  constexpr std::uint32_t kSent = 100;
  Peer peer(session);
  const File file = make_file(peer);
  const Data data = session.random_data(kItemBytes);
  Call call = session.call(nfs3::write(file.handle, 0, data));
  call.reduce(peer, {kSent});
  const std::optional<Reply> reply = reply_or_close(peer, call);
  if (!reply) return kClosed;
  if (std::optional<std::string> refusal = any_refusal(call, *reply)) return *std::move(refusal);
  const Data written = results(call, *reply);
  if (const std::uint32_t count = nfs3::decode_write(written); count > kSent)
    weak("the WRITE succeeded, with a count of {}: more than was sent", count);
  return fmt::format("a short WRITE of {} bytes", require_stored(peer, file, data, written));
}

/// `offer` gives a READ less room than its reply needs.
std::string copes_with_small_room(Session& session, void (*offer)(Call&, Peer&)) {
  Peer peer(session, {.receive_bytes = proto::kMinInlineBytes});
  const File file = make_file(peer, kItemBytes);
  Call call = session.call(nfs3::read(file.handle, 0, kItemBytes));
  offer(call, peer);
  const std::optional<Reply> reply = reply_or_close(peer, call);
  // Every other call on a connection is lost with it, and the server could have seen this coming.
  if (!reply) weak("no error; the connection ended: {}", peer.failure().value_or(Error()).message);
  if (reply->send.size() > proto::kMinInlineBytes)
    broken({8797, "4.2"}, "{}, over the inline threshold of 1024", reply->describe());
  if (std::optional<std::string> refusal = any_refusal(call, *reply)) return *std::move(refusal);

  const nfs3::Item item = nfs3::decode_read(results(call, *reply));
  const Data data =
      call.write_chunks.empty() ? inline_data(item) : write_list_data(call, *reply).front();
  if (data.size() != item.length)
    broken({8166, "3.4.6.2"}, "an item of {} bytes in a chunk of {}", item.length, data.size());
  require_read(data, file.content);
  return fmt::format("a short READ of {} bytes", data.size());
}

std::string small_write_chunk(Session& session) {
  return copes_with_small_room(session,
                               [](Call& call, Peer& peer) { call.offer_write_chunk(peer, {500}); });
}

std::string small_reply_chunk(Session& session) {
  return copes_with_small_room(
      session, [](Call& call, Peer& peer) { call.offer_reply_chunk(peer, {1200}); });
}

std::string no_chunk_for_reply(Session& session) {
  return copes_with_small_room(session, [](Call& /*call*/, Peer& /*peer*/) {});
}

std::string vanishing_client(Session& session) {
  {
    Peer peer(session);
    const File file = make_file(peer);
    const Data data = session.random_data(kManySegments * kKiB);
    const bool holds = peer.queue_pair().hold_read_responses(true);
    for (std::uint32_t i = 0; i < std::min(peer.window(), 4U); ++i) {
      Call call = session.call(nfs3::write(file.handle, 0, data));
      call.reduce(peer, uneven(data.size(), kManySegments));
      peer.send(call);
    }
    // An adapter answers Reads at once, so there the calls only get time to leave.
    peer.wait(holds ? session.plan().timeout : std::chrono::milliseconds(1),
              [&] { return peer.queue_pair().unanswered_reads() > 0; });
  }
  Peer next(session);
  make_file(next, kKiB);
  return "a new connection creates and writes a file";
}

}  // namespace

Checks bad_chunk_checks() {
  constexpr Needs kBoth = Needs::kPathAndFaults;
  // clang-format off
  return {
      {"unaligned-position", {8166, "3.4.5"}, kBoth,
       "a Read chunk whose Position is not a multiple of four", unaligned_position},
      {"position-past-end", {8166, "4.5.2"}, kBoth,
       "a Read chunk whose Position is past the message's end", position_past_end},
      {"short-read-chunk", {8166, "4.5.2"}, kBoth,
       "a WRITE of 2,048 bytes with a Read chunk of 100", chunk_shorter_than_item},
      {"huge-read-chunk", {8166, "8.1.4"}, kBoth, "a Read chunk of 4 GiB", huge_read_chunk},
      {"unreadable-chunk", {8166, "4.5.3"}, kBoth,
       "a Read chunk outside its key's memory", unreadable_chunk},
      {"small-write-chunk", {8267, "3.1"}, kBoth,
       "a READ of 2,048 bytes with a Write chunk of 500", small_write_chunk},
      {"small-reply-chunk", {8267, "3.1"}, kBoth,
       "a READ of 2,048 bytes with a Reply chunk of 1,200", small_reply_chunk},
      {"no-reply-chunk", {8267, "3.1"}, kBoth,
       "a READ of 2,048 bytes with no chunk, and a receive size of 1,024", no_chunk_for_reply},
      {"vanishing-client", {8166, "4.5.5"}, kBoth,
       "WRITEs with Read chunks, and then a disconnection", vanishing_client}};
  // clang-format on
}

}  // namespace rdmarpc::check
