// Results in each shape, and the Write list that comes back.
#include <numeric>

#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

/// The item that the server placed in the call's first Write chunk.
Data placed_item(const Call& call, const Reply& reply, const nfs3::Item& item) {
  Data data = write_list_data(call, reply).front();
  if (data.empty() && item.length > 0 && item.rest.size() >= item.length)
    broken({8166, "4.3.2"}, "{} bytes came inline, and the Write chunk is unused", item.length);
  if (data.size() != item.length) {
    broken({8166, "3.4.6.2"}, "an item of {} bytes in a Write chunk that came back with {}",
           item.length, data.size());
  }
  if (!item.rest.empty())
    broken({8166, "3.4.4.4"}, "{} bytes of the item stayed in the Payload stream",
           item.rest.size());
  return data;
}

/// For a READ of `expected`. Returns the bytes that it got.
std::size_t require_placed(const Call& call, const Reply& reply, Bytes expected) {
  const Data data = placed_item(call, reply, nfs3::decode_read(results(call, reply)));
  require_read(data, expected);
  return data.size();
}

std::string returned(const Reply& reply) {
  return fmt::format("the right bytes, and the chunk as {}", describe(reply.header.write_segments));
}

/// The READ asks for as much as the chunk holds.
Call read_into(Peer& peer, Bytes file, const Lengths& lengths) {
  Call call = peer.session().call(nfs3::read(file, 0, std::reduce(lengths.begin(), lengths.end())));
  call.offer_write_chunk(peer, lengths);
  return call;
}

std::string read_whole_file(Session& session, std::size_t size, const Lengths& lengths) {
  Peer peer(session);
  const File file = make_file(peer, size);
  const Call call = read_into(peer, file.handle, lengths);
  const Reply reply = peer.exchange(call);
  require_placed(call, reply, file.content);
  return returned(reply);
}

std::string one_write_segment(Session& session) { return read_whole_file(session, 8192, {8192}); }

std::string many_write_segments(Session& session) {
  return read_whole_file(session, 8192, uneven(8192, kManySegments));
}

std::string one_byte(Session& session) { return read_whole_file(session, 1, {1}); }

std::string no_room_for_roundup(Session& session) {
  return read_whole_file(session, 5001, {4096, 905});
}

std::string short_read(Session& session) {
  return read_whole_file(session, 1500, {1000, 1000, 1000});
}

std::string read_at_end(Session& session) { return read_whole_file(session, 0, {1000, 1000}); }

std::string room_for_roundup(Session& session) {
  Peer peer(session);
  const File file = make_file(peer, 1003);
  for (const std::uint32_t size : {1001U, 1002U, 1003U}) {
    Call call = session.call(nfs3::read(file.handle, 0, size));
    call.offer_write_chunk(peer, {size, 4});
    const std::size_t got =
        require_placed(call, peer.exchange(call), Bytes(file.content).first(size));
    // Other unused bytes may change (RFC 8166, 4.3.2.2), so only zeros count as roundup.
    const Data padded = call.write_chunks.front().first(xdr_padded(got));
    const Bytes after = Bytes(padded).subspan(got);
    if (!after.empty() && std::ranges::count(after, std::byte{0}) == std::ssize(after))
      broken("{} bytes of roundup were written after {} of data", after.size(), got);
  }
  return "no roundup, in the lengths or in the memory";
}

std::string failed_read(Session& session) {
  Peer peer(session);
  const Call call = read_into(peer, session.directory().handle, {1000, 1000});
  const Reply reply = peer.exchange(call);
  const std::uint32_t status = nfs3::status_of(results(call, reply));
  if (status == nfs3::kOk) skip("the server reads directories");
  const std::size_t claimed = write_list_data(call, reply).front().size();
  if (claimed > 0) broken("NFS status {}, and a Write chunk that claims {} bytes", status, claimed);
  return fmt::format("NFS status {}, and the chunk as {}", status,
                     describe(reply.header.write_segments));
}

std::string empty_segment(Session& session) {
  Peer peer(session);
  const File file = make_file(peer, 2000);
  const Call call = read_into(peer, file.handle, {1000, 0, 1000});
  const Reply reply = peer.exchange(call);
  skip_if_declined(call, reply);
  require_placed(call, reply, file.content);
  return returned(reply);
}

/// The RFC asks this only of procedures with several DDP-eligible results, and NFSv3 has none.
std::string empty_write_chunk(Session& session) {
  Peer peer(session);
  const File file = make_file(peer, 301);
  Call call = session.call(nfs3::read(file.handle, 0, file.content.size()));
  call.offer_write_chunk(peer, {});
  const Reply reply = peer.exchange(call);
  skip_if_declined(call, reply);
  const nfs3::Item item = nfs3::decode_read(results(call, reply));
  write_list_data(call, reply);
  require_read(inline_data(item), file.content);
  return "the right bytes inline, and an empty Write chunk";
}

std::string two_write_chunks(Session& session) {
  Peer peer(session);
  const File file = make_file(peer, 2000);
  Call call = read_into(peer, file.handle, {2000});
  call.offer_write_chunk(peer, {1000, 1000});
  const Reply reply = peer.exchange(call);
  skip_if_declined(call, reply);
  require_placed(call, reply, file.content);
  const std::size_t claimed = write_list_data(call, reply).back().size();
  if (claimed > 0) broken("the second chunk claims {} bytes", claimed);
  return "the right bytes in the first chunk, and the second unused";
}

std::string readlink_path(Session& session) {
  Peer peer(session);
  const std::string name = session.new_name();
  const Data path = random_path(session);
  nfs3::require_success(ask(peer, nfs3::symlink(session.directory().handle, name, path)));
  Call call = session.call(nfs3::readlink(look_up(peer, name)));
  call.offer_write_chunk(peer, {4096});
  const Reply reply = peer.exchange(call);
  const nfs3::Item item = nfs3::decode_readlink(results(call, reply));
  require_same("the path", placed_item(call, reply, item), path);
  return returned(reply);
}

std::string all_three_lists(Session& session) {
  Peer peer(session);
  const File file = make_file(peer, 2001);
  Call call = read_into(peer, file.handle, {1000, 1001});
  call.offer_reply_chunk(peer, {100, 1000});
  call.make_long(peer, 2);
  const Reply reply = peer.exchange(call);
  require_placed(call, reply, file.content);
  return fmt::format("{}, {}", reply.describe(), returned(reply));
}

std::string largest_transfer(Session& session) {
  Peer peer(session);
  const File file = make_file(peer);
  const std::size_t size = largest_transfer_bytes(peer, file);
  const Data data = session.random_data(size);
  Call write = session.call(nfs3::write(file.handle, 0, data));
  write.reduce(peer, uneven(size, 8));
  const std::size_t count = nfs3::decode_write(results(write, peer.exchange(write)));
  if (count == 0 || count > size) weak("a WRITE of {} bytes wrote {}", size, count);
  const Call read = read_into(peer, file.handle, uneven(size, 8));
  const std::size_t got = require_placed(read, peer.exchange(read), Bytes(data).first(count));
  return fmt::format("{} bytes written, and {} read back intact", count, got);
}

}  // namespace

Checks write_chunk_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"write-chunk", {8166, "3.4.6"}, kPath, "a READ with a Write chunk", one_write_segment},
      {"write-chunk-16", {8166, "3.4.6"}, kPath,
       "a Write chunk of 16 uneven segments", many_write_segments},
      {"write-chunk-one-byte", {8166, "4.3.2"}, kPath,
       "a Write chunk for a byte that would fit inline", one_byte},
      {"write-chunk-odd", {8166, "3.4.6.2"}, kPath,
       "a Write chunk of 5,001 bytes, with no room for roundup", no_room_for_roundup},
      {"write-chunk-roundup", {8166, "3.4.6.2"}, kPath,
       "three READs of odd sizes, with room for roundup", room_for_roundup},
      {"short-read", {8166, "3.4.6"}, kPath,
       "a READ of 3,000 bytes in three segments, from a file of 1,500", short_read},
      {"read-at-end", {8166, "3.4.6"}, kPath,
       "a READ of an empty file, with a Write chunk", read_at_end},
      {"failed-read", {8166, "4.3.2.2"}, kPath,
       "a READ of a directory, with a Write chunk", failed_read},
      {"empty-segment", {8166, "3.4.6"}, kPath,
       "a Write chunk whose middle segment is empty", empty_segment},
      {"empty-write-chunk", {8166, "4.3.2.3"}, kPath,
       "a READ with a Write chunk of no segments", empty_write_chunk},
      {"two-write-chunks", {8166, "4.3.2.2"}, kPath,
       "a READ with a Write chunk to spare", two_write_chunks},
      {"readlink", {8267, "4"}, kPath, "a READLINK with a Write chunk", readlink_path},
      {"all-three-lists", {8166, "4.3"}, kPath,
       "a READ as a Long Call, with a Write chunk and a Reply chunk", all_three_lists},
      {"largest-transfer", {8166, "3.4.4"}, kPath,
       "a WRITE and a READ as large as FSINFO allows, up to 1 MiB", largest_transfer}};
  // clang-format on
}

}  // namespace rdmarpc::check
