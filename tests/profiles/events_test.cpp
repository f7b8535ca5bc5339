// What goes wrong on a fabric, and what the user is told.
#include "tests/profiles/fixtures.h"

namespace rdmarpc::test {
namespace {

/// Why a call that the server holds fails, once `mishap` has run.
Error failure_after(Rig& rig, Client& client, const std::function<void()>& mishap) {
  rig.hold(1);
  Outcomes outcomes;
  Call call = client.prepare(procedure(1));
  call.timeout(10s);
  client.call(std::move(call), outcomes.collector());
  rig.run_until([&] { return !rig.held.empty(); });
  mishap();
  rig.run_until([&] { return !outcomes.all.empty(); });
  return error_of(outcomes.all.front());
}

TEST_CASE("When a bond fails over, connections close and the listener moves", "[.profile][waits]") {
  Rig rig({.kind = "rdma", .query = "?credits=2"});
  Client client = rig.connect("?credits=2");
  const Error error = failure_after(rig, client, profiles::change_address);
  CHECK(error.kind == ErrorKind::kDisconnected);
  CHECK_THAT(error.message, ContainsSubstring("moved to another adapter"));
  wait_for_line(rig, "has its device");
  check_echo(client, 10'000);
  CHECK(client.statistics().connections_made == 2);
}

TEST_CASE("A queue's asynchronous error ends its connection, and is named", "[.profile]") {
  const auto [event, words] = GENERATE(table<ibv_event_type, std::string>({
      {IBV_EVENT_QP_ACCESS_ERR, "a key that is revoked or wrong"},
      {IBV_EVENT_QP_REQ_ERR, "more Reads than our IRD"},
      {IBV_EVENT_QP_FATAL, played_family().is_iwarp() ? "may have reset it" : "queue pair failed"},
      {IBV_EVENT_CQ_ERR, "completion queue overflowed"},
  }));
  Rig rig({.kind = "rdma", .query = "?credits=2"});
  Client client = rig.connect("?credits=2");
  const Error error = failure_after(rig, client, [type = event] {
    profiles::fail_queue(queue_pair_at(Side::kClient).number, type);
  });
  CHECK(error.kind == ErrorKind::kDisconnected);
  CHECK_THAT(error.message, ContainsSubstring(words));
  must(null_call(client));
}

TEST_CASE("A port that goes down is logged, and named when a connection fails", "[.profile]") {
  Rig rig({.kind = "rdma", .query = "?credits=2"});
  Client client = rig.connect("?credits=2");
  const std::shared_ptr<void> restore(nullptr, [](void*) { profiles::set_port(true); });
  const Error error = failure_after(rig, client, [&] {
    profiles::set_port(false);
    CHECK_THAT(wait_for_line(rig, "port 1"), ContainsSubstring("down"));
    profiles::fail_queue(queue_pair_at(Side::kClient).number, IBV_EVENT_QP_FATAL);
  });
  CHECK_THAT(error.message, ContainsSubstring("port 1"));
}

TEST_CASE("Each reason for a reject has its own words", "[.roce]") {
  const auto [reason, words] = GENERATE(table<int, std::string>({
      {8, "listens"},
      {10, "stale"},
      {26, "MTU"},
      {28, "at a limit"},
  }));
  Rig rig({.kind = "rdma"});
  profiles::answer_next_connect(RDMA_CM_EVENT_REJECTED, reason);
  const Error error = error_of(Client::connect(rig.address, {.loop = &rig.loop(), .credits = 2}));
  CHECK(error.kind == ErrorKind::kUnreachable);
  CHECK_THAT(error.message, ContainsSubstring(words));
}

TEST_CASE("A client tries another port when the adapter reports that its own is taken",
          "[.iwarp_family]") {
  Rig rig({.kind = "rdma", .query = "?credits=2"});
  profiles::answer_next_connect(RDMA_CM_EVENT_CONNECT_ERROR, -EADDRINUSE);
  Client client = rig.connect("?credits=2");
  check_echo(client, 10'000);
  CHECK(profiles::queue_pairs().size() == 2);  // The first try has left none.
}

TEST_CASE("A failed completion names its likely cause", "[.roce]") {
  Connected ends;
  transport::RemoteAddress from = ends.server.expose(noise(8), transport::Access::kRemoteRead);
  from.key ^= 0x10'0000;
  ends.client.start_read(8, from);
  CHECK_THAT(ends.client.wait_until_closed().message, ContainsSubstring("the peer refused a key"));
}

TEST_CASE("A verb that fails ends the connection, and is named", "[.profile]") {
  const auto [verb, words] = GENERATE(table<profiles::Verb, std::string>({
      {profiles::Verb::kArm, "arm the completion queue"},
      {profiles::Verb::kPostSend, "post work"},
  }));
  Connected ends;
  profiles::refuse_next(verb, EIO);
  ends.client.send(text("again"));
  // Either end may be the next to call it.
  REQUIRE(comes_true(ends, [&] { return ends.client.closed && ends.server.closed; }));
  CHECK_THAT(ends.client.closed->message + ends.server.closed->message, ContainsSubstring(words));
}

}  // namespace
}  // namespace rdmarpc::test
