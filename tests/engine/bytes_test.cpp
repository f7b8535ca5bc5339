// The right bytes in every form of message, on every transport.
#include <sys/mman.h>

#include "daemon/test_program/test_file.h"
#include "tests/profiles/adapter.h"
#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

std::string any_transport() { return GENERATE(from_range(transports())); }

TEST_CASE("Every length from 0 to 8,200 returns exactly, with the next field and the guard bytes") {
  Rig rig({.kind = any_transport()});
  Client client = rig.connect(GENERATE("", "?inline=1024&segment=999"));
  for (std::size_t size = 0; size <= 8200; ++size) check_echo(client, size);
}

TEST_CASE("Lengths around the inline threshold, and large ones, return exactly", "[device]") {
  Rig rig({.kind = any_transport()});
  Client client = rig.connect(GENERATE("", "?segment=4096&invalidate=off&crc=off"));
  const std::size_t step = 140 / profiles::rounds(140, 20);
  for (std::size_t size = 3960; size <= 4100; size += step) check_echo(client, size);
  for (const std::size_t size : {0, 1, 64511, 64512, 64513, 1 << 20, (3 << 20) + 1})
    check_echo(client, size);
}

TEST_CASE("The inline threshold is crossed at the right byte, with and without private data") {
  const bool private_data = GENERATE(true, false);
  Rig rig({.sim = {.carries_private_data = private_data}});
  const std::size_t threshold = private_data ? 4096 : 1024;
  Client client = rig.connect();
  const sim::Counts& server = rig.network().servers.counts;
  for (std::size_t size = threshold - 200; size <= threshold + 8; ++size) {
    CAPTURE(size);
    const sim::Counts before = server;
    check_echo(client, size);
    // The transport header, the RPC header, the length word, the data and the tag.
    const bool write_chunk = 28 + 24 + 4 + xdr_padded(size) + 8 > threshold;
    const bool read_chunk = 28 + (write_chunk ? 24 : 0) + 40 + 4 + xdr_padded(size) + 8 > threshold;
    REQUIRE(server.writes - before.writes == (write_chunk ? 1 : 0));
    REQUIRE(server.reads - before.reads == (read_chunk ? 1 : 0));
  }
}

TEST_CASE("Long Calls and Long Replies carry messages that have no bulk items", "[device]") {
  Rig rig({.kind = any_transport()});
  rig.server.add(procedure(1), [](Request request) {
    request.results().opaque(request.args().opaque(1 << 20));
    std::move(request).reply();
  });
  Client client = rig.connect(GENERATE("", "?segment=1001"));
  for (const std::size_t size : {5, 4000, 4024, 4025, 4041, 50'001, 1 << 20}) {
    Call call = client.prepare(procedure(1));
    call.args().opaque(noise(size));
    call.max_results(4 + size);
    const Reply reply = must(client.call(std::move(call)));
    CHECK(Data(reply.results().rest()) == opaque(noise(size)));
  }
}

TEST_CASE("Several bulk items, scatter lists and long plain parts combine", "[device]") {
  Rig rig({.kind = any_transport()});
  rig.server.add(procedure(1), [](Request request) {
    for (int i = 0; i < 3; ++i) {
      const Bytes item = request.args().opaque(1 << 20);
      request.results().bulk_pieces(
          std::array{item.first(item.size() / 3), item.subspan(item.size() / 3)});
      request.results().opaque(request.args().opaque(1 << 20));
    }
    std::move(request).reply();
  });
  Client client = rig.connect();
  const std::size_t plain = GENERATE(1, 5001);
  const std::size_t piece = GENERATE(4099, 7);  // The second makes lists too long for any header.
  const std::array items{noise(10'001, 1), noise(GENERATE(0, 2), 2), noise(9'003, 3)};
  std::array sinks{Data(10'001), Data(items[1].size()), Data(20'000)};

  Call call = client.prepare(procedure(1));
  for (std::size_t i = 0; i < 3; ++i) {
    std::vector<Bytes> from;
    std::vector<MutableBytes> to;
    for (Bytes rest = items[i]; !rest.empty();) from.push_back(take_front(rest, piece));
    for (MutableBytes rest = sinks[i]; !rest.empty();) to.push_back(take_front(rest, piece + 1));
    call.args().bulk_pieces(from);
    call.args().opaque(noise(plain));
    call.expect_bulk_pieces(to);
  }
  call.max_results(3 * (8 + xdr_padded(plain)));
  const Reply reply = must(client.call(std::move(call)));
  Decoder results = reply.results();
  for (std::size_t i = 0; i < 3; ++i) {
    REQUIRE(results.bulk() == items[i].size());
    CHECK(sinks[i] == items[i] + Data(sinks[i].size() - items[i].size()));
    CHECK(Data(results.opaque(plain)) == noise(plain));
  }
  CHECK(results.ok());
}

TEST_CASE("Read-only memory can be an argument", "[device]") {
  Rig rig({.kind = any_transport()});
  Client client = rig.connect();
  const Data data = noise(20'000);
  void* const pages =
      mmap(nullptr, data.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::ranges::copy(data, static_cast<std::byte*>(pages));
  REQUIRE(mprotect(pages, data.size(), PROT_READ) == 0);
  Data sink(data.size());
  const Reply reply =
      must(client.call(echo_call(client, {static_cast<std::byte*>(pages), data.size()}, sink)));
  CHECK(reply.results().bulk() == data.size());
  CHECK(sink == data);
  munmap(pages, data.size());
}

TEST_CASE("Calls and replies beyond their limits fail alone, with ERR_CHUNK", "[device]") {
  Rig rig({.kind = GENERATE(from_range(providers())), .server = {.max_call_bytes = 100'000}});
  Client client = rig.connect();
  const Data data = noise(100'000);
  Data sink(data.size());
  CHECK(status_of(client.call(echo_call(client, data, sink))) == Status::kErrChunk);
  const Result<Reply> overrun =
      client.call(echo_call(client, Bytes(data).first(9001), MutableBytes(sink).first(9000)));
  CHECK(status_of(overrun) == Status::kErrChunk);
  CHECK(overrun.error().may_have_run);
  CHECK(sink == Data(sink.size()));
  check_echo(client, 100'000 - 52);
  CHECK(client.statistics().connections_made == 1);
}

TEST_CASE("MPA revision 1, IPv6 and the largest inline size carry data") {
  Rig rig({.kind = "iwarp", .query = "?inline=262144"});
  Client old = rig.connect("?mpa=1&segment=4096");
  check_echo(old, 100'000);
  CHECK(must(old.info()).mpa_revision == 1);
  Client wide = rig.connect("?inline=262144");
  const std::uint64_t reads = rig.loop().counters().reads;
  check_echo(wide, 200'001);
  CHECK(rig.loop().counters().reads == reads);
  rig.address = must(rig.server.listen("iwarp://[::1]:0"));
  Client six = rig.connect();
  check_echo(six, 100'000);
}

TEST_CASE("On iwarp://, a 1 MiB payload is received in place but for a small read-ahead") {
  Rig rig({.kind = "iwarp"});
  Client client = rig.connect(GENERATE("", "?crc=off"));
  must(null_call(client));
  for (int i = 0; i < 8; ++i) {
    const TransportCounters before = rig.loop().counters();
    check_echo(client, kMiB);  // One payload in each direction.
    const TransportCounters after = rig.loop().counters();
    const std::uint64_t copied = after.copied_bytes - before.copied_bytes;
    CHECK(copied <= 2 * kMiB / 100);
    CHECK(after.placed_bytes - before.placed_bytes + copied >= 2 * kMiB);
  }
}

}  // namespace
}  // namespace rdmarpc::test
