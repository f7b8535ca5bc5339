// Long Replies, the threshold at which they start, and the chunks of a call that is sent again.
#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

/// Ends the check if a reply is larger than we said we receive.
Reply read_with_reply_chunk(Peer& peer, const File& file, std::size_t size, const Lengths& chunk) {
  Call call = peer.session().call(nfs3::read(file.handle, 0, size));
  call.offer_reply_chunk(peer, chunk);
  Reply reply = peer.exchange(call);
  if (reply.send.size() > proto::kMinInlineBytes)
    broken("{}, over the inline threshold of 1024", reply.describe());
  require_read(inline_data(nfs3::decode_read(results(call, reply))),
               Bytes(file.content).first(size));
  return reply;
}

std::string long_reply(Session& session) {
  Peer peer(session, {.receive_bytes = proto::kMinInlineBytes});
  const File file = make_file(peer, 5001);
  const Reply reply =
      read_with_reply_chunk(peer, file, file.content.size(), uneven(8192, kManySegments));
  return fmt::format("the right bytes with their roundup, and the chunk as {}",
                     describe(reply.header.reply_chunk));
}

/// The headers take 176 bytes with attributes and 92 without, so each is crossed word by word.
std::string cross_reply_threshold(Peer& peer) {
  const File file = make_file(peer, 2000);
  std::size_t largest = 0;
  for (const std::size_t size : {844U, 848U, 849U, 852U, 868U, 872U, 932U, 933U, 1024U, 2000U})
    largest = std::max(largest, read_with_reply_chunk(peer, file, size, {4096}).send.size());
  return fmt::format("the right bytes, and no Send over {}", largest);
}

std::string announced_threshold(Session& session) {
  Peer peer(session, {.receive_bytes = proto::kMinInlineBytes});
  return cross_reply_threshold(peer);
}

std::string default_threshold(Session& session) {
  Peer without(session, {.private_data = Data()});
  cross_reply_threshold(without);
  Peer unknown(session, {.private_data = private_data_of_unknown_version()});
  return cross_reply_threshold(unknown);
}

std::string long_listing(Session& session) {
  constexpr int kLongNames = 6;
  Peer peer(session, {.receive_bytes = proto::kMinInlineBytes});
  const nfs3::Handle& directory = session.directory().handle;
  for (int i = 0; i < kLongNames; ++i) {
    const std::string name = fmt::format("{:-<200}", session.new_name());
    nfs3::require_success(ask(peer, nfs3::create(directory, name)));
  }
  Call call = session.call(nfs3::readdir(directory, 8192));
  call.offer_reply_chunk(peer, {1000, 4096, 4096});
  const Reply reply = peer.exchange(call);
  const std::size_t entries = nfs3::decode_readdir(results(call, reply));
  return fmt::format("{} entries, and the chunk as {}", entries,
                     describe(reply.header.reply_chunk));
}

/// The two Reply chunks differ in shape, since a device may give the second the first one's keys.
std::string resent_call(Session& session) {
  const Call original = session.call(nfs3::create(session.directory().handle, session.new_name()));
  const auto send_with = [&](const Lengths& chunk) {
    Peer peer(session);
    Call call = original;
    call.offer_reply_chunk(peer, chunk);
    const Reply reply = peer.exchange(call);
    if (reply.header.has_reply_chunk) reply_chunk_data(call, reply);
    return results(call, reply);
  };
  nfs3::require_success(send_with({2000}));
  const Data again = send_with({100, 1900});
  if (nfs3::status_of(again) == nfs3::kExist) weak("NFS3ERR_EXIST: the call ran twice");
  nfs3::require_success(again);
  return "success both times, the second with the new chunk";
}

}  // namespace

Checks reply_chunk_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"long-reply", {8166, "3.5.3"}, kPath,
       "a READ of 5,001 bytes with only a Reply chunk, of 16 segments", long_reply},
      {"reply-threshold", {8797, "4.2"}, kPath,
       "a receive size of 1,024, and READs whose replies cross it", announced_threshold},
      {"default-reply-threshold", {8166, "3.3.3"}, kPath,
       "no or unknown private data, and READs whose replies cross 1,024 bytes", default_threshold},
      {"readdir", {8267, "3"}, kPath, "a READDIR with a Reply chunk", long_listing},
      {"resent-call", {1813, "4.5"}, kPath,
       "a guarded CREATE, and the same on a new connection with a new Reply chunk", resent_call}};
  // clang-format on
}

}  // namespace rdmarpc::check
