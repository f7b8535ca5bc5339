// Peers that stall, die or vanish, and devices that go.
#include <malloc.h>
#include <rdma/rdma_cma.h>

#include <filesystem>

#include "tests/profiles/adapter.h"
#include "tests/support/wire.h"

namespace {
bool removing_device = false;  // NOLINT(*-non-const-global-variables)
rdma_cm_event removal{};       // NOLINT(*-non-const-global-variables)
}  // namespace

// No software device can raise DEVICE_REMOVAL, so a peer's coming or going is turned into one.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming)
extern "C" int __real_rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event);
extern "C" int __real_rdma_ack_cm_event(rdma_cm_event* event);
extern "C" int __wrap_rdma_ack_cm_event(rdma_cm_event* event) {
  return event == &removal ? 0 : __real_rdma_ack_cm_event(event);
}
extern "C" int __wrap_rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  if (const int failed = __real_rdma_get_cm_event(channel, event)) return failed;
  const rdma_cm_event real = **event;
  const bool is_request = real.event == RDMA_CM_EVENT_CONNECT_REQUEST;
  if (!removing_device || (!is_request && real.event != RDMA_CM_EVENT_DISCONNECTED)) return 0;
  removal.event = RDMA_CM_EVENT_DEVICE_REMOVAL;
  __real_rdma_ack_cm_event(std::exchange(*event, &removal));
  if (is_request) rdma_destroy_id(real.id);
  return 0;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming)

namespace rdmarpc::test {
namespace {

bool logged(const Rig& rig, std::string_view words) {
  return std::ranges::any_of(
      rig.log, [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

bool is_at_rest(const ServerStatistics& now, std::uint64_t connections) {
  return now.connections == connections &&
         now.calls_in_progress + now.memory_bytes + now.inline_bytes == 0;
}

TEST_CASE("A Read that is never answered ends its connection on time, though other calls go on") {
  Rig rig;
  const Data data = noise(100'000);
  Client client = rig.connect("", {.call_timeout = 1h});
  must(null_call(client));
  rig.network().hold_read_responses(true);
  client.call(echo_call(client, data, {}), {});
  for (int second = 0; second < 29; ++second) {
    must(null_call(client));
    rig.run_for(1s);
  }
  CHECK_FALSE(logged(rig, "stalled"));
  rig.run_for(7s);
  CHECK(logged(rig,
               "127.0.0.1:1: disconnected: the peer stalled: it has not sent the data of its calls "
               "for 30 s"));
  CHECK(is_at_rest(rig.server.statistics(), 0));
}

TEST_CASE("A peer that stops reading, or stops in the middle of a record, is dropped") {
  Rig rig({.kind = "tcp", .server = {.peer_timeout = 300ms}});
  const auto [bytes, cause] = GENERATE(table<Data, std::string>({
      {words({0x8000'0034}) + rpc_call(1, test_program::test_procedure(TEST_READ)) +
           words({0, 0, 16 * kMiB}),
       "taken nothing"},
      {words({0x8010'0000}) + noise(9000), "not sent the data"},
  }));
  RawSocket peer(rig);
  peer.connect(rig.address);
  peer.send(bytes);
  rig.run_until([&, cause = cause] { return logged(rig, cause); });
  CHECK(is_at_rest(rig.server.statistics(), 0));
}

TEST_CASE("A peer that is slow, but keeps moving, is not dropped") {
  Rig rig({.kind = "tcp", .server = {.peer_timeout = 600ms}});
  RawSocket peer(rig);
  peer.connect(rig.address);
  peer.send(words({0x8000'0000 + 40 + 50 * 20'000}) +
            rpc_call(1, test_program::test_procedure(TEST_NULL)));
  for (int i = 0; i < 50; ++i) {
    peer.send(noise(20'000));
    rig.run_for(25ms);
  }
  CHECK(peer.receive(28) == words({0x8000'0018}) + rpc_reply(1));
}

TEST_CASE("A change that waits in the socket of a client that has left never runs") {
  Rig rig({.kind = "tcp", .server = {.credits = 1}});
  rig.hold(1);
  rig.server.configure(procedure(1), {.cache_replies = true});
  RawSocket peer(rig);
  peer.connect(rig.address);
  for (const std::uint32_t xid : {1, 2})
    peer.send(words({0x8000'0028}) + rpc_call(xid, procedure(1)));
  rig.settle();
  peer.shut_down();
  rig.settle();
  rig.release();
  peer.receive_to_end();
  CHECK(rig.server.statistics().calls == 1);
}

TEST_CASE("A stopping server waits until its replies have arrived") {
  Rig rig({.kind = "tcp"});
  RawSocket peer(rig);
  peer.connect(rig.address);
  peer.send(words({0x8000'0034}) + rpc_call(1, test_program::test_procedure(TEST_READ)) +
            words({0, 0, 400'000}));
  rig.settle();
  const transport::TimePoint start = rig.now();
  rig.server.stop(300ms);
  CHECK(rig.now() - start >= 300ms);
}

TEST_CASE("A silenced peer's resources return on time, and an idle one stays connected") {
  Rig rig;
  const Data data = noise(100'000);
  Client vanishing = rig.connect();
  must(null_call(vanishing));
  const bool busy = GENERATE(false, true);
  if (busy) vanishing.call(echo_call(vanishing, data, {}), {});
  rig.run_for(15us);
  rig.network().silence_clients();
  Client idle = rig.connect();
  rig.run_for(29s);
  CHECK(rig.server.statistics().connections == 2);
  rig.run_for(12s);
  CHECK(is_at_rest(rig.server.statistics(), 1));
  rig.run_for(1h);
  must(null_call(idle));
  CHECK(idle.statistics().connections_made == 1);
}

TEST_CASE("An idle client, and one whose handler is slow, outlast the peer timeout",
          "[device][waits]") {
  const std::string kind = GENERATE(from_range(transports()));
  const transport::Duration timeout = kind == "rdma" ? 3s : 200ms;
  Rig rig({.kind = kind, .server = {.peer_timeout = timeout}});
  rig.hold(1);
  Outcomes outcomes;
  Client idle = rig.connect();
  Client waiting = rig.connect();
  must(null_call(idle));
  waiting.call(waiting.prepare(procedure(1)), outcomes.collector());
  rig.run_for(2 * timeout);
  CHECK((rig.server.statistics().transport.writes > 0) == (kind == "rdma" || kind == "sim"));
  rig.release();
  rig.run_until([&] { return outcomes.successes() == 1; });
  check_echo(idle, 10'000);
  CHECK(idle.statistics().connections_made == 1);
}

TEST_CASE("A client that dies at any stage of a transfer costs another one nothing") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  Client steady = rig.connect();
  const Data data = noise(3 * kMiB);
  Data sink(data.size());
  int turns = 0;
  for (Outcomes outcomes; outcomes.successes() == 0; ++turns) {
    Client dying = rig.connect("?segment=1048576", {.wait_for_connection = false});
    dying.call(echo_call(dying, data, sink), outcomes.collector());
    for (int turn = 0; turn < turns; ++turn) rig.loop().progress(1ms);
    dying.close();
    check_echo(steady, 70'000 + turns);
  }
  CHECK(turns > 4);
  rig.run_until([&] { return is_at_rest(rig.server.statistics(), 1); });
  CHECK(steady.statistics().connections_made == 1);
}

TEST_CASE("After 10,000 closes from either side, descriptors, keys and memory are as before",
          "[device][waits]") {
  Rig rig({.kind = GENERATE(from_range(transports())), .query = "?credits=2"});
  const Data data = noise(5000);
  const auto churn = [&](int closes) {
    for (int i = 0; i < closes; i += 2) {
      Client client = rig.connect("?credits=2");
      client.call(echo_call(client, data, {}), {});
      for (int turn = 0; turn < i % 14 / 2; ++turn)
        rig.loop().progress(rig.kind() == "sim" ? 10us : 0us);
      client.close();

      Server leaving({.loop = &rig.loop(), .credits = 2});
      const transport::SocketAddress other = rig.any_address();
      Client left = must(
          Client::connect(must(leaving.listen(rig.url(other) + (rig.kind() == "sim" ? "1" : ""))),
                          {.loop = &rig.loop(), .credits = 2}));
      left.call(echo_call(left, data, {}), {});
      leaving.stop();
    }
    rig.run_until([&] { return is_at_rest(rig.server.statistics(), 0); });
    rig.settle();
    rig.log = std::vector<std::string>();
    const std::filesystem::directory_iterator open("/proc/self/fd");
    return std::tuple(std::distance(begin(open), end(open)), rig.context().pool->mapped_bytes(),
                      mallinfo2().uordblks);
  };
  const bool emulated = rig.kind() == "rdma";
  const auto [descriptors, buffers, heap] = churn(emulated ? 14 : 140);
  const auto [descriptors_now, buffers_now, heap_now] =
      churn(emulated ? profiles::rounds(28, 14) : 10'000);
  CHECK(descriptors_now == descriptors);
  CHECK(buffers_now <= buffers + 256 * kKiB);
  CHECK(heap_now <= heap + 64 * kKiB);
  if (rig.kind() == "sim") CHECK(rig.network().clients.keys_reserved == 0);
}

TEST_CASE("Losing a device closes its connections only, and its listener returns with it",
          "[device][waits]") {
  Rig rig({.kind = providers().front()});
  const bool simulated = rig.kind() == "sim";
  rig.hold(1);
  // The simulator has no sockets.
  std::optional<Client> other;
  if (!simulated)
    other =
        must(Client::connect(must(rig.server.listen("tcp://127.0.0.1:0")), {.loop = &rig.loop()}));
  const Data data = noise(kMiB);
  Client client = rig.connect();
  must(null_call(client));
  client.call(client.prepare(procedure(1)), {});
  for (int i = 0; i < 4; ++i) client.call(echo_call(client, data, {}), {});
  rig.run_until([&] { return !rig.held.empty(); });

  simulated ? rig.network().set_device(false) : void(removing_device = true);
  client.close();
  CHECK_FALSE(Client::connect(rig.address, {.loop = &rig.loop(), .connect_timeout = 900ms}));
  rig.run_until([&] { return logged(rig, "waits for a device") && logged(rig, "disconnected"); });
  if (other) check_echo(*other, 100'000);
  simulated ? rig.network().set_device(true) : void(removing_device = false);

  rig.run_until([&] { return logged(rig, "has its device"); });
  Client back = rig.connect();
  check_echo(back, 100'000);
  if (other) CHECK(other->statistics().connections_made == 1);
}

}  // namespace
}  // namespace rdmarpc::test
