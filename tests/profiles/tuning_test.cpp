// What people tune on a fabric must reach the libraries.
#include "tests/profiles/fixtures.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("The traffic class and the ACK timeout are set in time to take effect", "[.profile]") {
  Rig rig({.kind = "rdma", .query = "?credits=2&tclass=106&ack_timeout=12"});
  Client client = rig.connect("?credits=2&tclass=104&ack_timeout=13");
  must(null_call(client));
  CHECK(profiles::listeners().at(0).traffic_class == 106);
  CHECK(queue_pair_at(Side::kClient).path.traffic_class == 104);
  if (played_family().is_iwarp()) return;  // TCP has its own timeouts.
  CHECK(queue_pair_at(Side::kClient).path.ack_timeout == 13);
  CHECK(queue_pair_at(Side::kServer).path.ack_timeout == 12);
}

TEST_CASE("By default, RoCE can resend a lost packet twice within a revocation's second",
          "[.roce]") {
  Rig rig({.kind = "rdma", .query = "?credits=2"});
  Client client = rig.connect("?credits=2");
  must(null_call(client));
  const profiles::PathOptions path = queue_pair_at(Side::kClient).path;
  CHECK_FALSE(path.traffic_class);  // The administrator's default holds.
  REQUIRE(path.ack_timeout > 0);
  CHECK(4096ns * (1 << *path.ack_timeout) < 500ms);
  // The kernel gives the server what the request carries, unless it sets its own.
  CHECK_FALSE(queue_pair_at(Side::kServer).path.ack_timeout);
  CHECK_FALSE(queue_pair_at(Side::kServer).path.traffic_class);
}

TEST_CASE("Every region has relaxed ordering, unless the URL turns it off", "[.profile]") {
  const bool relaxed = GENERATE(true, false);
  const std::string query = relaxed ? "?credits=2" : "?credits=2&relaxed=off";
  Rig rig({.kind = "rdma", .query = query});
  rig.hold(1);
  const Data data = noise(10'000);
  Client client = rig.connect(query);
  Call call = client.prepare(procedure(1));
  call.args().bulk(data);
  client.call(std::move(call), {});
  rig.run_until([&] { return !rig.held.empty(); });
  const std::vector<profiles::Region> regions = profiles::regions();
  CHECK(regions.size() >= 4);  // Each end's Receives, the argument, and the sink that it went to.
  for (const profiles::Region& region : regions) {
    CHECK(((region.access & IBV_ACCESS_RELAXED_ORDERING) != 0) == relaxed);
  }
}

TEST_CASE("Each of a server's loops has a completion vector of its own", "[.profile]") {
  World world("rdma");
  Server server({.threads = 3, .credits = 2, .spread = Spread::kByLoad});
  const std::string url = must(server.listen(world.url(world.any_address())));
  std::vector<Client> clients;
  while (clients.size() < 6) {
    clients.push_back(must(Client::connect(url, {.loop = &world.loop(), .credits = 2})));
  }
  std::map<int, int> connections_by_vector;
  for (const profiles::QueuePair& pair : profiles::queue_pairs()) {
    if (pair.accepted) ++connections_by_vector[pair.completion_vector];
  }
  CHECK(connections_by_vector.size() == 3);
  for (const auto& [vector, connections] : connections_by_vector) CHECK(connections == 2);
}

}  // namespace
}  // namespace rdmarpc::test
