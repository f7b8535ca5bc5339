// What is pinned on each family of adapters.
#include <rdmarpc/devices.h>

#include "tests/profiles/fixtures.h"
#include "tests/profiles/mlx5_queues.h"

namespace rdmarpc::test {
namespace {

std::size_t registrations_of(Bytes memory) {
  return std::ranges::count_if(profiles::regions(), [&](const profiles::Region& region) {
    const std::uintptr_t start = transport::address_of(memory);
    return region.address < start + memory.size() && start < region.address + region.length;
  });
}

std::size_t pinned_at(Side side) {
  const profiles::QueuePair pair = queue_pair_at(side);
  std::size_t bytes = pair.queue_bytes;
  for (const profiles::Region& region : profiles::regions()) {
    if (region.domain == pair.domain) bytes += region.pinned_bytes();
  }
  return bytes;
}

/// A server that sends the same registered memory to eight clients, one after the other.
struct SharedResult : Rig {
  explicit SharedResult(std::size_t size)
      : Rig({.kind = "rdma", .query = "?credits=2"}), memory(noise(size)) {
    server.add(procedure(1), [this](Request request) {
      request.results().bulk(memory);
      std::move(request).reply();
    });
    while (clients.size() < 8) {
      Client& client = clients.emplace_back(connect("?credits=2"));
      Data sink(size);
      Call call = client.prepare(procedure(1));
      call.expect_bulk(sink);
      must(client.call(std::move(call)));
      REQUIRE((sink == memory));
    }
    run_until([&] { return server.statistics().calls_in_progress == 0; });
  }

  Data memory;
  std::optional<Registration> registration = server.register_memory(memory);
  std::vector<Client> clients;
};

TEST_CASE("mlx5's queues grow by steps") {
  const auto bytes = [](std::uint32_t slots, std::uint32_t inline_bytes) {
    return profiles::mlx5_queue_pair_bytes({slots, 128, 1, 1, inline_bytes});
  };
  CHECK(bytes(2432, 192) == 2 * kMiB + 4096);
  CHECK(bytes(2432, 188) == kMiB + 4096);
  CHECK(bytes(2048, 60) == 512 * kKiB + 4096);
  CHECK(bytes(2048, 61) == kMiB + 4096);
  CHECK_FALSE(bytes(8193, 0));
  CHECK(profiles::mlx5_completion_queue_bytes(2047) == 128 * kKiB);
  CHECK(profiles::mlx5_completion_queue_bytes(2048) == 256 * kKiB);
}

TEST_CASE("A default server connection pins at most 1.25 MiB", "[.mlx5]") {
  Rig rig({.kind = "rdma"});
  const Client client = rig.connect();
  CHECK(pinned_at(Side::kServer) <= 1280 * kKiB);
  CHECK(pinned_at(Side::kServer) == 1220 * kKiB);  // As the manual says.
}

TEST_CASE("What is reported as pinned is what mlx5 pins", "[.mlx5]") {
  const std::string query = GENERATE("", "?credits=1", "?credits=30&inline=1024", "?credits=1000");
  CAPTURE(query);
  Rig rig({.kind = "rdma", .query = query});
  Client client = rig.connect(query);
  rig.run_until([&] { return rig.server.connections().at(0).established; });
  CHECK(rig.server.connections().at(0).info.pinned_bytes == pinned_at(Side::kServer));
  CHECK(must(client.info()).pinned_bytes == pinned_at(Side::kClient));
  check_echo(client, 100'000);
  // The two ends share a loop, and so a count.
  CHECK(rig.server.statistics().pinned_bytes ==
        pinned_at(Side::kServer) + pinned_at(Side::kClient));
}

TEST_CASE("A shortage of memory for queues is reported, and not hidden by smaller ones",
          "[.profile]") {
  Rig rig({.kind = "rdma"});
  profiles::refuse_next(profiles::Verb::kCreateQueuePair, ENOMEM);
  const Error error = error_of(Client::connect(rig.address, {.loop = &rig.loop()}));
  CHECK_THAT(error.message, ContainsSubstring("create a queue pair of"));
}

TEST_CASE("Without windows each chunk costs a registration, unless its key lasts", "[.profile]") {
  const bool has_windows = played_family().name == "mlx5";
  CHECK(list_devices().at(0).has_memory_windows == has_windows);
  const KeyLife life = GENERATE(KeyLife::kCall, KeyLife::kConnection);
  Rig rig({.kind = "rdma", .query = "?credits=2"});
  Client client = rig.connect("?credits=2");
  Data memory = noise(20'000) + Data(20'000);
  const Registration registration = client.register_memory(memory, life);
  const auto echo = [&] {
    must(client.call(
        echo_call(client, Bytes(memory).first(20'000), MutableBytes(memory).last(20'000))));
    rig.run_until([&] { return rig.server.statistics().calls_in_progress == 0; });
    return rig.loop().counters().registrations;
  };
  const std::uint64_t warm = echo();
  CHECK(echo() - warm == (has_windows || life == KeyLife::kConnection ? 0 : 2));
  CHECK((memory.part(20'000) == noise(20'000)));
}

TEST_CASE("A server's memory is pinned only a few times, and only while it is registered",
          "[.profile]") {
  SharedResult rig(GENERATE(8 * kKiB, 128 * kKiB));
  CHECK(registrations_of(rig.memory) == (played_family().is_iwarp() ? 4 : 1));
  rig.registration.reset();
  rig.run_for(50ms);
  CHECK(registrations_of(rig.memory) == 0);
}

TEST_CASE("Idle iWARP connections pin nothing but their Receives", "[.iwarp_family][waits]") {
  SharedResult rig(8 * kKiB);
  const auto server_regions = [] {
    std::size_t count = 0;
    for (const profiles::QueuePair& pair : profiles::queue_pairs()) {
      if (!pair.accepted) continue;
      count += std::ranges::count(profiles::regions(), pair.domain, &profiles::Region::domain);
    }
    return count;
  };
  CHECK(server_regions() > rig.clients.size());
  CHECK(comes_true(rig, [&] { return server_regions() == rig.clients.size(); }));
  check_echo(rig.clients.front(), 10'000);
}

}  // namespace
}  // namespace rdmarpc::test
