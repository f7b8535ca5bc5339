// On TCP, a large bulk result is received straight into the caller's memory.
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

struct Exchange {
  Exchange() : client(must(Client::connect(server.listen(), {.loop = &world.loop()}))) {}

  /// Returns the call's id, and the record of a reply that has these results.
  std::pair<CallId, Data> call(std::size_t promised, const Data& results) {
    Call call = client.prepare(procedure(1));
    call.expect_bulk(sink).bytes_after_bulk(promised);
    const CallId id = call.id();
    const Data reply = rpc_reply(call.xid()) + results;
    client.call(std::move(call), outcomes.collector());
    server.receive(44);
    return {id, words({0x8000'0000 + reply.size()}) + reply};
  }
  Decoder await(std::size_t count) {
    world.run_until([&] { return outcomes.all.size() == count; });
    REQUIRE(outcomes.all.back());
    return outcomes.all.back()->results();
  }

  World world{"tcp"};
  RawSocket server{world};
  Data sink = Data(50'000, std::byte{0xee});
  Outcomes outcomes;
  Client client;
};

TEST_CASE("A bulk result is placed whatever its pad, and wherever TCP cuts its record") {
  Exchange it;
  const Data data = noise(GENERATE(40'000, 40'001, 40'003));
  const Data record = it.call(8, words({7, data.size()}) + opaque(data) + words({8, 9})).second;
  const std::size_t cut =
      GENERATE_COPY(2UL, 1028UL, 20'000UL, record.size() - 9, record.size() - 1);
  it.server.send(record.part(0, cut));
  it.world.run_for(5ms);
  it.server.send(record.part(cut));
  Decoder results = it.await(1);
  CHECK(results.u64() == (7UL << 32 | data.size()));
  CHECK(results.bulk() == data.size());
  CHECK(Data(results.rest()) == words({8, 9}));
  CHECK((it.sink == data + Data(it.sink.size() - data.size(), std::byte{0xee})));
  CHECK(it.client.statistics().transport.copied_bytes == 0);
}

TEST_CASE("If a second word could be the bulk result's length, the result is copied") {
  Exchange it;
  const Data data = noise(40'000);
  it.server.send(it.call(0, words({data.size() + 4}) + opaque(data)).second);
  Decoder results = it.await(1);
  results.u32();
  CHECK((results.bulk() == data.size() && it.sink.part(0, data.size()) == data));
  CHECK(it.client.statistics().transport.copied_bytes == data.size());
}

TEST_CASE("A wrong promise of what follows a bulk result never gives wrong bytes") {
  Exchange it;
  const Data data = words({40'000}) + noise(39'996);  // Its first word fits the promise.
  it.server.send(it.call(0, opaque(data) + words({1})).second);
  Decoder results = it.await(1);
  CHECK((results.bulk() == 0 && !results.ok()));
}

TEST_CASE("A call that is cancelled while its result arrives has its memory left alone") {
  Exchange it;
  const Data data = noise(40'001);
  const auto [id, record] = it.call(4, opaque(data) + words({1}));
  const std::size_t cut = GENERATE_COPY(500UL, 20'000UL, record.size() - 2);
  it.server.send(record.part(0, cut));
  it.world.settle();
  it.client.cancel(id);
  it.world.run_until([&] { return it.outcomes.all.size() == 1; });
  const Data before = it.sink;
  it.server.send(record.part(cut));
  it.world.settle();
  CHECK((it.sink == before));
  it.server.send(it.call(4, opaque(data) + words({1})).second);
  CHECK((it.await(2).bulk() == data.size() && it.sink.part(0, data.size()) == data));
}

TEST_CASE("Half a result never overwrites an argument that may be sent again") {
  Exchange it;
  it.sink = noise(it.sink.size(), 1);
  const Data argument = it.sink.part(100, 8);
  Call call = it.client.prepare(procedure(1));
  call.args().bulk(Bytes(it.sink).subspan(100, 8));
  call.expect_bulk(it.sink).bytes_after_bulk(0).resendable();
  const Data data = noise(40'000, 2);
  const Data reply = rpc_reply(call.xid()) + opaque(data);
  const Data record = words({0x8000'0000 + reply.size()}) + reply;
  it.client.call(std::move(call), it.outcomes.collector());
  it.server.receive(56);
  it.server.send(record.part(0, 20'000));
  it.world.settle();
  CHECK(it.sink.part(100, 8) == argument);
  it.server.send(record.part(20'000));
  CHECK((it.await(1).bulk() == data.size() && it.sink.part(0, data.size()) == data));
}

TEST_CASE("On RDMA, a call whose result may lie over its argument is not sent again") {
  Rig rig;
  rig.hold(1);
  Data memory(40'000);
  Outcomes outcomes;
  Client client = rig.connect();
  const bool overlaps = GENERATE(false, true);
  Call call = client.prepare(procedure(1));
  call.args().bulk(Bytes(memory).first(overlaps ? 20'001 : 20'000));
  call.expect_bulk(MutableBytes(memory).last(20'000)).resendable();
  client.call(std::move(call), outcomes.collector());
  rig.run_until([&] { return rig.held.size() == 1; });
  rig.server.drop(rig.server.connections().at(0).id);
  rig.run_until([&] { return rig.held.size() == 2 || !outcomes.all.empty(); });
  CHECK(rig.held.size() == (overlaps ? 1 : 2));
  if (overlaps) CHECK(error_of(outcomes.all.at(0)).kind == ErrorKind::kDisconnected);
}

}  // namespace
}  // namespace rdmarpc::test
