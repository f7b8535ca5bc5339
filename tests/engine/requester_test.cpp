// Our client against a responder that sends and expects exact bytes.
#include "proto/rpcrdma/transport_header.h"
#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using transport::RemoteAddress;

RemoteAddress address_of(const proto::Segment& target) { return {target.handle, target.offset}; }

struct RawServer : World {
  explicit RawServer(const std::string& private_data = "f6ab0e18 01010303",
                     const sim::Options& options = {})
      : World(GENERATE(from_range(providers())), options),
        peer(*this, hex(private_data)),
        client(must(Client::connect(peer.listen(), {.loop = &loop()}))) {}

  /// Makes the call, and returns the RPC bytes of its Send.
  Data start(Call call) {
    client.call(std::move(call), outcomes.collector());
    const Data message = peer.receive_call().message;
    XdrReader in(message);
    REQUIRE(proto::decode_header(in, header) == proto::HeaderCheck::kOk);
    return in.rest();
  }
  /// A call with a Write chunk of 5,001 bytes; returns where that is.
  RemoteAddress start_read() {
    Call call = client.prepare(procedure(1));
    call.expect_bulk(sink);
    start(std::move(call));
    return address_of(header.write_segments.at(0));
  }
  Result<Reply> answer(const Data& message, std::optional<std::uint32_t> invalidate = {}) {
    peer.send(message, invalidate);
    run_until([&] { return !outcomes.all.empty(); });
    return std::move(std::exchange(outcomes.all, {}).front());
  }
  [[nodiscard]] Data reply(Header fields, const Data& results = {}) const {
    fields.xid = header.xid;
    return encode(fields) + rpc_reply(header.xid) + results;
  }

  Endpoint peer;
  Data sink = Data(5001);
  Outcomes outcomes;
  Client client;
  proto::TransportHeader header;
};

TEST_CASE("Positions count from the XID in the whole message, so lengths stay and pads go") {
  RawServer test;
  const Data first = noise(5001, 1);
  const Data second = noise(6002, 2);
  Call call = test.client.prepare(procedure(1));
  call.args().bulk(first);
  call.args().u32(0xaa);
  call.args().bulk({});
  call.args().bulk(second);
  call.args().u32(0xbb);
  const Data sent = test.start(std::move(call));
  CHECK(sent == rpc_call(test.header.xid, procedure(1)) + words({5001, 0xaa, 0, 6002, 0xbb}));
  const auto& list = test.header.read_list;
  REQUIRE(list.size() == 2);
  CHECK(list[0].position == 44);
  CHECK(list[1].position == 44 + 5004 + 12);
  CHECK(test.peer.read(list[0].target.length, address_of(list[0].target)) == first);
  CHECK(test.peer.read(list[1].target.length, address_of(list[1].target)) == second);
  test.client.close();
}

TEST_CASE("The client uses neither shape that Linux's server refuses") {
  RawServer test;
  const Data data = noise(5001);
  Call call = test.client.prepare(procedure(1));
  call.args().opaque(data);
  call.args().bulk(data);
  call.expect_bulk(test.sink).expect_bulk({});
  const Data sent = test.start(std::move(call));
  CHECK(sent.empty());
  REQUIRE(test.header.read_list.size() == 1);  // No chunk beside the position-zero one.
  const proto::Segment whole = test.header.read_list[0].target;
  CHECK(test.peer.read(whole.length, address_of(whole)) ==
        rpc_call(test.header.xid, procedure(1)) + opaque(data) + opaque(data));
  CHECK(test.header.write_chunk_count() == 1);  // No empty Write chunk.
  test.client.close();
}

TEST_CASE("A Reply chunk is offered whenever the largest reply might not fit") {
  RawServer test("f6ab0e18 01000007");  // Sends 1 KiB, and receives 8 KiB.
  for (const std::size_t results : {1024 - 28 - 24, 1024 - 28 - 24 + 1}) {
    Call call = test.client.prepare(procedure(1));
    call.args().opaque(noise(3900));
    call.max_results(results);
    const Data sent = test.start(std::move(call));
    CHECK(sent.size() == 3944);
    CHECK(test.header.has_reply_chunk == (results % 4 != 0));
    must(test.answer(test.reply({})));  // The unused chunk need not be echoed.
  }
}

TEST_CASE("A small reply may come in the Reply chunk, as Linux's does") {
  RawServer test;
  Call call = test.client.prepare(procedure(1));
  call.max_results(9000);
  test.start(std::move(call));
  const RemoteAddress to = address_of(test.header.reply_chunk.at(0));
  test.peer.write(rpc_reply(test.header.xid) + words({42}), to);
  const Reply reply = must(test.answer(
      encode({.xid = test.header.xid, .proc = 1, .reply = chunk({segment(to, 28)})}), to.key));
  CHECK(Data(reply.results().rest()) == words({42}));
}

TEST_CASE("Both transport errors end the call, and return its credit") {
  RawServer test;
  test.start_read();
  CHECK(status_of(test.answer(words({test.header.xid, 1, 1, 4, 2}))) == Status::kErrChunk);
  test.start_read();
  const Error error = error_of(test.answer(words({test.header.xid, 1, 1, 4, 1, 2, 3})));
  CHECK(must(error.rejection).status == Status::kErrVers);
  CHECK_THAT(error.message, ContainsSubstring("versions 2 to 3"));
  CHECK_FALSE(error.may_have_run);
}

TEST_CASE("A grant replaces the last one, is at least 1, and at most what was asked") {
  RawServer test;
  for (const auto& [grant, window] : {std::pair(5U, 5U), {5U, 5U}, {0U, 1U}, {0xffffffffU, 128U}}) {
    test.start(test.client.prepare(procedure(1)));
    CHECK(test.header.credit == 128);
    must(test.answer(test.reply({.credit = grant})));
    CHECK(test.client.statistics().credits == window);
  }
}

TEST_CASE("Unknown XIDs, scraps and backward calls are dropped") {
  RawServer test;
  test.start(test.client.prepare(procedure(1)));
  const std::uint32_t xid = test.header.xid;
  test.peer.send(encode({.xid = xid + 1}) + rpc_reply(xid + 1));
  test.peer.send(words({xid, 1}));
  test.peer.send(encode({.xid = xid}) + rpc_call(xid, procedure(1)));
  const Reply reply = must(test.answer(test.reply({}, words({42}))));
  CHECK(reply.results().u32() == 42);
}

TEST_CASE("A bulk result counts only if its length word matches what was placed") {
  RawServer test;
  for (const auto& [placed, claimed, valid] : {std::tuple(10U, 10U, true),
                                               {12U, 10U, true},
                                               {0U, 0U, true},
                                               {8U, 10U, false},
                                               {0U, 4U, false},
                                               {5001U, 5002U, false}}) {
    const RemoteAddress to = test.start_read();
    const Reply reply = must(
        test.answer(test.reply({.writes = chunk({segment(to, placed)})}, words({claimed, 0}))));
    Decoder results = reply.results();
    CHECK(results.bulk() == (valid ? claimed : 0));
    CHECK(results.ok() == valid);
  }
}

TEST_CASE("A malformed reply fails its call with a protocol error") {
  RawServer test;
  const RemoteAddress to = test.start_read();
  const std::uint32_t xid = test.header.xid;
  const std::vector<Data> cases{
      test.reply({.writes = chunk({segment(to, 5002)})}),
      test.reply({.writes = chunk({segment({to.key + 1, to.offset}, 8)})}),
      test.reply({.writes = chunk({segment(to, 8, 1)})}),
      test.reply({.writes = chunk({segment(to, 8), segment(to, 0)})}),
      test.reply({.writes = chunk({}) + chunk({})}),
      test.reply({.reads = read_segment(4, segment(to, 8))}),
      test.reply({.reply = chunk({segment(to, 8)})}),
      test.reply({.proc = 1}),
      test.reply({.proc = 2}),
      encode({.xid = xid}) + rpc_reply(xid + 1),
      encode({.xid = xid}) + rpc_reply(xid, 6),
      encode({.xid = xid}) + words({xid, 1, 0, 0, 404}),
      encode({.xid = xid}),
      words({xid, 2, 1, 0, 0, 0, 0}),
      words({xid, 1, 1, 4, 3}),
  };
  const std::size_t index = GENERATE_COPY(range<std::size_t>(0, cases.size()));
  CAPTURE(index);
  const Error error = error_of(test.answer(cases[index]));
  CHECK(error.kind == ErrorKind::kProtocol);
  CHECK(error.may_have_run);
}

TEST_CASE("A reply that invalidates another call's key ends the connection") {
  RawServer test;
  test.start(test.client.prepare(procedure(1)));
  must(test.answer(test.reply({})));
  const RemoteAddress other = test.start_read();
  test.start_read();
  CHECK(error_of(test.answer(test.reply({}), other.key)).kind == ErrorKind::kProtocol);
}

TEST_CASE("Whatever ends a call, its memory is revoked first") {
  RawServer test;
  const std::string ending = GENERATE("reply", "error", "timeout", "cancel");
  Call call = test.client.prepare(procedure(1));
  call.expect_bulk(test.sink).timeout(ending == "timeout" ? 200ms : 30s);
  const CallId id = call.id();
  test.start(std::move(call));
  if (ending == "reply") test.peer.send(test.reply({}));
  if (ending == "error") test.peer.send(words({test.header.xid, 1, 1, 4, 2}));
  if (ending == "cancel") test.client.cancel(id);
  test.run_until([&] { return !test.outcomes.all.empty(); });
  if (test.kind() == "sim") CHECK(test.network().clients.keys_bound == 0);

  test.peer.write(noise(5001), address_of(test.header.write_segments.at(0)));
  test.peer.wait_until_closed();
  CHECK(test.sink == Data(5001));
  CHECK(test.outcomes.all.size() == 1);
}

TEST_CASE("Remote invalidation is offered only with keys that can take it") {
  const bool windows = GENERATE(true, false);
  World world("sim", {.has_windows = windows});
  Endpoint peer(world);
  const Client client = must(Client::connect(peer.listen(), {.loop = &world.loop()}));
  CHECK(Data(must(peer.link).peer_private_data) ==
        hex(windows ? "f6ab0e18 01010303" : "f6ab0e18 01000303"));
}

}  // namespace
}  // namespace rdmarpc::test
