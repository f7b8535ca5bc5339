// The memory that a client takes for results, and a server's when peers hold it.
#include <arpa/inet.h>
#include <fmt/core.h>

#include <filesystem>
#include <latch>

#include "tests/profiles/adapter.h"
#include "tests/support/wire.h"
#include "transport/url.h"

namespace rdmarpc::test {
namespace {

Call call_with_large_bound(Client& client, std::uint32_t number) {
  Call call = client.prepare(procedure(number));
  call.timeout(10min);
  if (number == 2) {
    call.max_results(32 * kMiB);
  } else {
    call.expect_bulk_up_to(32 * kMiB);
  }
  return call;
}

TEST_CASE("Calls wait for the memory of results that the caller gave none for", "[device]") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  const Data data = noise(10'000);
  const std::uint32_t number = GENERATE(1, 2);
  std::size_t most_mapped = 0;
  rig.server.add(procedure(number), [&](Request request) {
    most_mapped = std::max(most_mapped, rig.context().pool->mapped_bytes());
    request.results().bulk(data);
    std::move(request).reply();
  });
  Outcomes outcomes;
  Client client = rig.connect();
  const std::size_t count = rig.kind() == "rdma" ? profiles::rounds(16, 10) : 64;
  for (std::size_t i = 0; i < count; ++i) {
    client.call(call_with_large_bound(client, number), outcomes.collector());
  }
  rig.run_until([&] { return outcomes.all.size() == count; });

  REQUIRE(outcomes.successes() == count);
  for (const Result<Reply>& reply : outcomes.all) {
    Decoder results = reply->results();
    CHECK(Data(number == 2 ? results.opaque(kMiB) : results.bulk_bytes()) == data);
  }
  CHECK(most_mapped < 300 * kMiB);
  CHECK(rig.context().pool->mapped_bytes() < 140 * kMiB);  // Though every reply is still here.
}

TEST_CASE("A typed call that leaves out its buffer takes no memory before it is sent") {
  Rig rig;
  Client client = rig.connect();
  std::vector<TypedCall<test_read_result>> calls;
  calls.reserve(64);
  for (int i = 0; i < 64; ++i) calls.push_back(rdmarpc_test_1_client(client).test_read({0, 100}));
  CHECK(rig.context().pool->mapped_bytes() < kMiB * 4);
  const auto reply = must(std::move(calls.back()).wait());
  CHECK(Data(bytes_of(reply.results().data)) == Data(test_program::make_test_file(100)));
}

TEST_CASE("Calls keep their order while they wait for memory, unless held calls have it all") {
  Rig rig({.server = {.memory_bytes = 4096 * kMiB}});
  rig.hold(1);
  Outcomes large;
  Outcomes small;
  Client client = rig.connect();
  for (int i = 0; i < 10; ++i) client.call(call_with_large_bound(client, 1), large.collector());
  client.call(client.prepare(procedure(0)), small.collector());
  rig.run_for(900ms);
  CHECK(rig.held.size() == 7);
  CHECK(small.all.empty());
  rig.run_for(200ms);
  CHECK(small.successes() == 1);

  rig.release();
  rig.settle();
  CHECK(rig.held.size() == 3);
  rig.release();
  rig.run_until([&] { return large.successes() == 10; });
}

TEST_CASE("Readers from many addresses that take no reply do not starve a new client") {
  Rig rig({.kind = "tcp", .server = {.max_call_bytes = 10 * kMiB, .memory_bytes = 16 * kMiB}});
  const Data data = noise(kMiB);
  rig.server.add(procedure(1), [&](Request request) {
    request.results().bulk(data);
    std::move(request).reply();
  });
  rig.server.configure(procedure(1), {.reply_bytes = [](XdrReader) { return kMiB; }});
  const transport::Url url = must(transport::parse_url(rig.address));
  const transport::SocketAddress server = must(transport::resolve(url.host, url.port)).front();
  std::vector<transport::Descriptor> readers;
  for (int i = 0; i < 200; ++i) {
    const int reader = readers.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).get();
    const auto from = must(transport::resolve(fmt::format("127.0.1.{}", 1 + i % 20), 0)).front();
    REQUIRE(bind(reader, from.get(), from.size()) == 0);
    REQUIRE(connect(reader, server.get(), server.size()) == 0);
    const Data call = words({0x8000'0028}) + rpc_call(1, procedure(1));
    for (int calls = 0; calls < 8; ++calls) send(reader, call.data(), call.size(), 0);
    rig.loop().progress();
  }
  rig.run_until([&] { return rig.server.statistics().memory_bytes >= 10 * kMiB; });
  rig.run_for(1s);

  // All 24 share one deadline, which is shorter than the time that 200 readers take to be dropped.
  Client client = rig.connect("", {.call_timeout = 15s});
  Outcomes outcomes;
  for (int i = 0; i < 24; ++i) client.call(client.prepare(procedure(1)), outcomes.collector());
  rig.run_until([&] { return outcomes.all.size() == 24; });
  CHECK(outcomes.successes() == 24);
}

TEST_CASE("Workers that have nothing to do end, and give back their stacks") {
  const auto threads = [] {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::distance(begin(tasks), end(tasks));
  };
  std::latch all_running(40);
  Rig rig({.kind = "tcp", .server = {.workers = 40}});
  const auto before = threads();
  rig.server.add(
      procedure(1),
      [&](Request request) {
        if (!all_running.try_wait()) all_running.arrive_and_wait();
        std::move(request).reply();
      },
      RunOn::kWorker);
  Outcomes outcomes;
  Client client = rig.connect();
  for (int i = 0; i < 40; ++i) client.call(client.prepare(procedure(1)), outcomes.collector());
  rig.run_until([&] { return outcomes.successes() == 40; });
  rig.run_until([&] { return threads() == before + 8; });
  must(client.call(client.prepare(procedure(1))));
}

}  // namespace
}  // namespace rdmarpc::test
