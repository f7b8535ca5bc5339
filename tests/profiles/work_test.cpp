// What is posted to each family of adapters.
#include <future>
#include <thread>

#include "tests/profiles/fixtures.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("An empty call and its reply go inline", "[.profile]") {
  Rig rig({.kind = "rdma"});
  Client client = rig.connect();
  must(null_call(client));
  for (const Side side : {Side::kClient, Side::kServer}) {
    const profiles::QueuePair pair = queue_pair_at(side);
    CHECK(pair.sends > 0);
    CHECK(pair.inline_sends == pair.sends);
  }
}

TEST_CASE("The keep-alive, an empty Write, is carried out", "[.profile]") {
  Connected ends;
  ends.server.wait_for(ends.server.post({{.opcode = transport::Opcode::kWrite}}));
  ends.server.send(text("still here"));
  CHECK(ends.client.receive().message == text("still here"));
}

TEST_CASE("The throttle fills the depth that the adapters have, and no more", "[.profile]") {
  Rig rig({.kind = "rdma"});
  Client client = rig.connect("?ird=4&segment=4096");
  check_echo(client, 16 * 4096);
  const profiles::QueuePair server = queue_pair_at(Side::kServer);
  const std::uint32_t depth = server.ord;
  CHECK(depth >= 4);
  CHECK(depth <= queue_pair_at(Side::kClient).ird);
  CHECK(server.most_reads_posted == std::min(depth, 16U));
  CHECK(rig.server.connections().at(0).info.read_depth == depth);
  CHECK(must(client.info()).read_depth == 4);
}

TEST_CASE("One call beyond a full window does not cost the connection", "[.profile]") {
  Rig rig({.kind = "rdma", .query = "?credits=4"});
  rig.hold(1);
  Endpoint client(rig);
  client.connect(rig.address);
  for (std::uint32_t xid = 1; xid <= 5; ++xid) {
    client.send(encode({.xid = xid}) + rpc_call(xid, procedure(1)));
  }
  rig.run_until([&] { return rig.held.size() == 5 || client.closed; });
  REQUIRE_FALSE(client.closed);
  rig.release();
  for (int reply = 0; reply < 5; ++reply) CHECK(word_at(client.receive().message, 2) == 4);
}

TEST_CASE("A call that is given up while its reply waits unread keeps the connection", "[.mlx5]") {
  World world("rdma");
  std::promise<Request> arrival;
  Server server;  // On a thread of its own, so that it can reply while the client stands still.
  server.add(procedure(1), [&](Request request) { arrival.set_value(std::move(request)); });
  Client client = must(Client::connect(must(server.listen(world.url(world.any_address()))),
                                       {.loop = &world.loop()}));
  must(client.call(client.prepare(procedure(0))));
  REQUIRE(must(client.info()).remote_invalidation);

  Data sink(65536);
  Outcomes outcomes;
  Call call = client.prepare(procedure(1));
  call.expect_bulk(sink);
  const CallId id = call.id();
  client.call(std::move(call), outcomes.collector());
  std::future<Request> arrived = arrival.get_future();
  world.run_until([&] { return arrived.wait_for(0s) == std::future_status::ready; });
  Request request = arrived.get();
  request.results().bulk({});
  std::move(request).reply();
  const std::uint32_t number = queue_pair_at(Side::kClient).number;
  for (int i = 0; i < 1000 && profiles::unpolled_invalidations(number) == 0; ++i) {
    std::this_thread::sleep_for(10ms);
  }
  REQUIRE(profiles::unpolled_invalidations(number) == 1);

  client.cancel(id);  // Unlike a timeout, this is sure to be handled before the reply.
  world.run_until([&] { return !outcomes.all.empty(); });
  CHECK(error_of(outcomes.all.front()).kind == ErrorKind::kCancelled);
  must(client.call(client.prepare(procedure(0))));
  CHECK(client.statistics().connections_made == 1);
}

}  // namespace
}  // namespace rdmarpc::test
