// Arguments in each shape. What the server stored is read back inline.
#include "check/checks/checks.h"

namespace rdmarpc::check {
namespace {

/// One of each remainder, for the smallest items and for some that end just past a page.
constexpr std::array<std::uint32_t, 6> kOddSizes{1, 2, 3, 4097, 4098, 4099};

using Shape = std::function<void(Call&)>;
enum class MayDecline : bool { kNo, kYes };

/// Writes a new file with one call. Returns the bytes stored.
std::size_t write_in_shape(Peer& peer, std::size_t size, const Shape& shape,
                           MayDecline may_decline = MayDecline::kNo) {
  const File file = make_file(peer);
  const Data data = peer.session().random_data(size);
  Call call = peer.session().call(nfs3::write(file.handle, 0, data));
  shape(call);
  const Reply reply = peer.exchange(call);
  if (may_decline == MayDecline::kYes) skip_if_declined(call, reply);
  return require_stored(peer, file, data, results(call, reply));
}

std::string stored(std::size_t bytes) { return fmt::format("{} bytes stored intact", bytes); }

std::string write_in_segments(Session& session, std::size_t segments, MayDecline may_decline) {
  constexpr std::size_t kSize = 8192;
  Peer peer(session);
  const auto shape = [&](Call& call) { call.reduce(peer, uneven(kSize, segments)); };
  return stored(write_in_shape(peer, kSize, shape, may_decline));
}

/// `lengths` gets an item's size, and that of its roundup.
std::string write_odd_sizes(Session& session, Lengths (*lengths)(std::uint32_t, std::uint32_t)) {
  Peer peer(session);
  for (const std::uint32_t size : kOddSizes) {
    const auto roundup = to_u32(xdr_padded(size) - size);
    write_in_shape(peer, size, [&](Call& call) { call.reduce(peer, lengths(size, roundup)); });
  }
  return "each stored intact, without roundup";
}

std::string inline_writes(Session& session) {
  Peer peer(session);
  const Call empty = session.call(nfs3::write(make_file(peer).handle, 0, {}));
  const std::size_t room = peer.agreed().send_bytes - empty.encode().size();
  for (std::size_t size = room - 4; size <= room; ++size)
    write_in_shape(peer, size, [](Call& /*call*/) {});
  return fmt::format("{} to {} bytes stored intact", room - 4, room);
}

std::string one_read_segment(Session& session) {
  return write_in_segments(session, 1, MayDecline::kNo);
}

std::string many_read_segments(Session& session) {
  return write_in_segments(session, kManySegments, MayDecline::kNo);
}

std::string very_many_read_segments(Session& session) {
  return write_in_segments(session, 4 * kManySegments, MayDecline::kYes);
}

std::string without_roundup(Session& session) {
  return write_odd_sizes(session, [](std::uint32_t size, std::uint32_t) { return Lengths{size}; });
}

std::string roundup_in_last_segment(Session& session) {
  return write_odd_sizes(
      session, [](std::uint32_t size, std::uint32_t roundup) { return Lengths{size + roundup}; });
}

std::string roundup_in_own_segment(Session& session) {
  return write_odd_sizes(
      session, [](std::uint32_t size, std::uint32_t roundup) { return Lengths{size, roundup}; });
}

std::string long_write(Session& session) {
  Peer peer(session);
  return stored(write_in_shape(peer, 8191, [&](Call& call) { call.make_long(peer, 3); }));
}

std::string long_call_and_read_chunk(Session& session) {
  constexpr std::uint32_t kSize = 8192;
  Peer peer(session);
  const auto shape = [&](Call& call) {
    call.reduce(peer, {kSize});
    call.make_long(peer);
  };
  // Only an NFSv4 server must take the two together (RFC 8267, 6.4.2).
  return stored(write_in_shape(peer, kSize, shape, MayDecline::kYes));
}

std::string symlink_path(Session& session) {
  Peer peer(session);
  const std::string name = session.new_name();
  const Data path = random_path(session);
  Call call = session.call(nfs3::symlink(session.directory().handle, name, path));
  call.reduce(peer, {to_u32(path.size())});
  nfs3::require_success(results(call, peer.exchange(call)));
  const Data link = ask(peer, nfs3::readlink(look_up(peer, name)));
  require_same("the link", inline_data(nfs3::decode_readlink(link)), path);
  return stored(path.size());
}

}  // namespace

Checks read_chunk_checks() {
  using enum Needs;
  // clang-format off
  return {
      {"inline-write", {8166, "3.5.1"}, kPath,
       "WRITEs that fill the inline threshold, byte by byte", inline_writes},
      {"read-chunk", {8166, "3.4.5"}, kPath, "a WRITE with a Read chunk", one_read_segment},
      {"read-chunk-16", {8166, "3.4.5"}, kPath,
       "a Read chunk of 16 uneven segments", many_read_segments},
      {"read-chunk-64", {8166, "3.4.5"}, kPath,
       "a Read chunk of 64 uneven segments", very_many_read_segments},
      {"read-chunk-odd", {8166, "3.4.5.2"}, kPath,
       "six Read chunks of odd sizes, without roundup", without_roundup},
      {"read-chunk-roundup", {8166, "3.4.5.2"}, kPath,
       "six Read chunks with roundup in the last segment", roundup_in_last_segment},
      {"read-chunk-roundup-segment", {8166, "3.4.5.2"}, kPath,
       "six Read chunks with a segment for the roundup", roundup_in_own_segment},
      {"long-write", {8166, "3.5.3"}, kPath, "a whole WRITE as a Long Call", long_write},
      {"long-call-and-read-chunk", {8166, "3.5.3"}, kPath,
       "a Long Call whose data is in a second Read chunk", long_call_and_read_chunk},
      {"symlink", {8267, "4"}, kPath, "a SYMLINK with its path in a Read chunk", symlink_path}};
  // clang-format on
}

}  // namespace rdmarpc::check
