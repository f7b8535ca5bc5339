// Calls that a server holds, as a watch does, and deadlines that pass while the client cannot run.
#include <thread>

#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

Call watch(Client& client, transport::Duration timeout = 1h) {
  Call call = client.prepare(procedure(1));
  call.timeout(timeout).resendable();
  return call;
}

TEST_CASE("Calls that timed out, and that the server still holds, do not stop later ones") {
  const std::uint32_t credits = GENERATE(128U, 4U);
  Rig rig({.kind = GENERATE("tcp", "iwarp"), .server = {.credits = credits}});
  rig.hold(1);
  Outcomes watches;
  Client client = rig.connect("", {.call_timeout = 20s});
  must(null_call(client));
  for (std::uint32_t i = 0; i < credits; ++i)
    client.call(watch(client, 200ms), watches.collector());
  rig.run_until([&] { return watches.all.size() == credits && rig.held.size() == credits; });
  CHECK(watches.successes() == 0);

  if (rig.kind() == "tcp" && credits < ClientOptions().credits) {
    // TCP has no grants, so it takes one more lost call to learn that the server reads no more.
    Call probe = client.prepare(procedure(0));
    probe.timeout(3s);
    const Error error = error_of(client.call(std::move(probe)));
    CHECK(error.kind == ErrorKind::kTimedOut);
  }
  must(null_call(client));
  CHECK(client.statistics().connections_made == 2);
}

TEST_CASE("On TCP, a call that is never answered does not cost a connection that works") {
  Rig rig({.kind = "tcp"});
  rig.hold(1);
  Client client = rig.connect();
  error_of(client.call(watch(client, 50ms)));
  for (int i = 0; i < 25; ++i) {
    must(null_call(client));
    rig.run_for(100ms);
  }
  CHECK(client.statistics().connections_made == 1);
}

TEST_CASE("A held first call does not keep the only credit, on any connection", "[device]") {
  Rig rig({.kind = GENERATE(from_range(providers()))});
  rig.hold(1);
  Outcomes watched;
  Client client = rig.connect("", {.call_timeout = 20s});
  client.call(watch(client), watched.collector());
  check_echo(client, 100);
  CHECK(rig.held.size() == 1);

  REQUIRE(rig.server.drop(rig.server.connections().at(0).id));
  rig.run_until([&] { return rig.held.size() == 2; });
  check_echo(client, 100);
  rig.release();
  rig.run_until([&] { return watched.successes() == 1; });

  // Asking for the grant is no call of the application's, and no error.
  CHECK(client.statistics().connections_made == 2);
  CHECK(client.statistics().calls == 3);
  CHECK(rig.server.statistics().calls == 4);
  for (const ProcedureStatistics& each : rig.server.procedures()) CHECK(each.errors == 0);
}

TEST_CASE("A deadline that passes while the client is not running does not blame the server") {
  Rig rig({.kind = GENERATE("tcp", "iwarp")});
  rig.hold(1);
  const Data data = noise(4 * kMiB);
  Data sink(data.size());
  Outcomes outcomes;
  Client client = rig.connect("", {.call_timeout = 1500ms});
  client.call(echo_call(client, data, sink), outcomes.collector());
  client.call(client.prepare(procedure(1)), outcomes.collector());
  std::this_thread::sleep_for(2s);

  rig.run_until([&] { return outcomes.all.size() == 2; });
  CHECK(outcomes.successes() == 1);
  CHECK(error_of(outcomes.all[1]).kind == ErrorKind::kTimedOut);  // It is put off only once.
}

}  // namespace
}  // namespace rdmarpc::test
