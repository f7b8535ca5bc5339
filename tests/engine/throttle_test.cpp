// The Read throttle.
#include <fmt/core.h>

#include "tests/profiles/adapter.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

Call write_call(Client& client, Bytes data) {
  Call call = client.prepare(test_program::test_procedure(TEST_WRITE));
  call.args().u64(0);
  call.args().bulk(data);
  call.args().boolean(true);
  return call;
}

TEST_CASE("With Read Responses held back, the throttle lets every other call complete") {
  const bool throttle = GENERATE(true, false);
  Rig rig({.query = throttle ? "" : "?throttle=off"});
  const Data data = test_program::make_test_file(32768);
  std::vector<Data> sinks(49, Data(32768));
  Outcomes write;
  Outcomes others;
  Client client = rig.connect("?ird=4&segment=4096");
  must(null_call(client));

  rig.network().hold_read_responses(true);
  client.call(write_call(client, data), write.collector());
  for (Data& sink : sinks) {
    Call read = client.prepare(test_program::test_procedure(TEST_READ));
    read.args().u64(0);
    read.args().u32(32768);
    read.expect_bulk(sink);
    client.call(std::move(read), others.collector());
    client.call(client.prepare(test_program::test_procedure(TEST_NULL)), others.collector());
  }
  rig.run_for(1s);
  const sim::Side& server = rig.network().servers;
  CHECK(server.reads_outstanding == 4);
  CHECK(server.counts.reads == (throttle ? 4 : 8));
  CHECK(server.counts.blocked_reads == (throttle ? 0 : 4));
  CHECK(others.successes() == (throttle ? 98 : 0));
  CHECK(write.all.empty());

  rig.network().hold_read_responses(false);
  rig.settle();
  CHECK(others.successes() == 98);
  REQUIRE(write.successes() == 1);
  CHECK(Data(write.all[0]->results().rest()) == words({32768, 1}));
  for (const Data& sink : sinks) CHECK(sink == data);
}

TEST_CASE("On iwarp:// too, four Reads are outstanding and other calls complete") {
  const bool throttle = GENERATE(true, false);
  Rig rig({.kind = "iwarp", .query = throttle ? "" : "?throttle=off"});
  RawSocket peer(rig);
  peer.connect(rig.address);
  peer.send(mpa_request("50 02 000c 0004 0000 f6ab0e18 01000303"));
  CHECK(peer.receive(32) == mpa_reply("50 02 000c 0000 0004 f6ab0e18 01010303"));

  Header header;
  for (std::uint64_t i = 0; i < 8; ++i)
    header.reads = header.reads + read_segment(52, segment({5, 0}, 4096, i * 4096));
  peer.send(fpdu(untagged(3, 0, 1,
                          encode(header) + rpc_call(1, test_program::test_procedure(TEST_WRITE)) +
                              words({0, 0, 32768, 1}))));
  std::vector<Data> requests;
  const auto receive_request = [&] {
    const Data ulpdu = peer.receive_fpdu();
    REQUIRE(ulpdu.part(0, 18) == untagged(1, 1, to_u32(requests.size() + 1), {}));
    requests.push_back(ulpdu.part(18));
  };
  for (int i = 0; i < 4; ++i) receive_request();

  // With the throttle there are more of them than send-queue slots: none is pinned by the Reads.
  const std::uint32_t calls = throttle ? 3000 : 20;
  for (std::uint32_t xid = 2; xid < 2 + calls; ++xid) {
    peer.send(fpdu(untagged(
        3, 0, xid, encode({.xid = xid}) + rpc_call(xid, test_program::test_procedure(TEST_NULL)))));
    if (throttle) REQUIRE(peer.receive_fpdu().part(18) == encode({.xid = xid}) + rpc_reply(xid));
  }
  REQUIRE(peer.receive_waiting().empty());
  if (!throttle) return;

  const Data file = test_program::make_test_file(32768);
  for (std::size_t i = 0; i < 8; ++i) {
    peer.send(
        fpdu(tagged(2, {word_at(requests[i], 0), 0}, file.part(word_at(requests[i], 6), 4096))));
    if (i < 4) receive_request();
  }
  CHECK(peer.receive_fpdu().part(18) == encode({}) + rpc_reply(1) + words({32768, 1}));
}

TEST_CASE("A 64-segment chunk works at every pair of depths but 0", "[device]") {
  const std::uint32_t ord = GENERATE(0, 1, 8, 16);
  Rig rig({.kind = GENERATE(from_range(providers())), .query = fmt::format("?ord={}", ord)});
  const Data data = test_program::make_test_file(64 * 512);
  const bool server_hears_ird = !profiles::plays(profiles::Depths::kUnspoken);
  const bool client_hears_ord = server_hears_ird && !profiles::plays(profiles::Depths::kDictated);
  for (const std::uint32_t ird : {0, 1, 8, 16}) {
    CAPTURE(rig.kind(), ord, ird);
    const std::uint32_t depth = std::min(ird, ord);
    Client client = rig.connect(fmt::format("?ird={}&segment=512", ird));
    CHECK(must(client.info()).read_depth == (client_hears_ord ? depth : ird));
    const std::uint64_t reads = rig.loop().counters().reads;
    const Result<Reply> reply = client.call(write_call(client, data));
    if (!server_hears_ird && ird == 0 && ord > 0) {
      CHECK(error_of(reply).kind == ErrorKind::kDisconnected);
    } else if (depth == 0) {
      CHECK(status_of(reply) == Status::kErrChunk);
    } else {
      CHECK(Data(reply->results().rest()) == words({data.size(), 1}));
      CHECK(rig.loop().counters().reads - reads == 64);
    }
    check_echo(client, 100);
    if (rig.kind() != "sim") continue;
    CHECK(std::exchange(rig.network().servers.most_reads_outstanding, 0) == depth);
    CHECK(rig.network().servers.counts.blocked_reads == 0);
  }
}

TEST_CASE("A short write does not wait for a long one's Reads") {
  Rig rig;
  const Data data = test_program::make_test_file(128 * 4096);
  Outcomes outcomes;
  Client client = rig.connect("?ird=2&segment=4096");
  must(null_call(client));
  client.call(write_call(client, data), outcomes.collector());
  must(client.call(write_call(client, Bytes(data).first(8192))));
  CHECK(rig.network().servers.counts.reads <= 10);
  rig.run_until([&] { return outcomes.successes() == 1; });
}

}  // namespace
}  // namespace rdmarpc::test
