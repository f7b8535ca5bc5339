// Memory that devices pin, and the pages that it lies in.
#include <fstream>

#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

using transport::PinnedMemory;

TEST_CASE("Connections and kept registrations leave room under the limit for transfers") {
  using enum PinnedMemory::Use;
  const auto pinned = std::make_shared<PinnedMemory>();
  pinned->set_limit(1000);
  PinnedMemory::Share connections = must(pinned->take(500, kConnection));
  CHECK_THAT(error_of(pinned->take(1, kConnection)).message,
             ContainsSubstring("1000 bytes, of which connections may have half"));
  const PinnedMemory::Share kept = must(pinned->take(250, kKept));
  CHECK(!pinned->take(1, kKept));
  const PinnedMemory::Share transfers = must(pinned->take(250, kTransfer));
  CHECK(error_of(pinned->take(1, kTransfer)).kind == ErrorKind::kNoResources);
  CHECK(pinned->bytes() == 1000);

  connections = {};
  CHECK(pinned->bytes() == 500);
  CHECK(pinned->take(500, kTransfer));
  pinned->set_limit(0);
  CHECK(pinned->take(UINT32_MAX, kConnection));
}

TEST_CASE("At its limit on pinned memory a server refuses connections, and serves those it has",
          "[device]") {
  const bool pins = providers().back() == "rdma";
  Rig rig({.kind = providers().back(), .server = {.max_pinned_bytes = 5 * kMiB}});
  // The clients have threads, and so counts, of their own.
  const auto connect = [&] {
    return must(
        Client::connect(rig.address, {.wait_for_connection = false, .wait_out_outages = false}));
  };
  const auto echo = [&](Client& client, std::size_t size) {
    const Data data = noise(size);
    Data sink(size);
    std::atomic<int> outcome = 0;
    client.call(echo_call(client, data, sink), [&](const Result<Reply>& reply) {
      outcome = reply && reply->results().bulk() == size ? 1 : -1;
    });
    rig.run_until([&] { return outcome != 0; });
    return outcome == 1 && sink == data;
  };
  std::optional<Client> first = connect();
  Client second = connect();
  REQUIRE((echo(*first, 8) && echo(second, 8)));
  Client third = connect();
  CHECK(echo(third, 8) == !pins);
  CHECK(echo(second, kMiB));
  CHECK(rig.server.statistics().pinned_bytes <= (pins ? 5 * kMiB : 0));
  if (!pins) return;
  CHECK_THAT(rig.log.at(2), ContainsSubstring("refused: cannot pin") &&
                                ContainsSubstring("the limit on pinned memory is 5242880 bytes"));
  CHECK(rig.server.statistics().connections_refused > 0);

  first.reset();
  rig.run_until([&] { return rig.server.statistics().connections == 1; });
  CHECK(echo(third, 8));
  rig.server.stop();
  CHECK(rig.server.statistics().pinned_bytes == 0);
}

/// Whether the kernel was asked for huge pages at this address.
bool is_advised_huge(const std::byte* address) {
  std::ifstream maps("/proc/self/smaps");
  bool is_inside = false;
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    const std::uintptr_t wanted = transport::address_of({address, 1});
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    if (fields >> std::hex >> start && fields.get() == '-' && fields >> end) {
      is_inside = start <= wanted && wanted < end;
    }
    if (is_inside && line.starts_with("VmFlags:")) return line.find(" hg") != std::string::npos;
  }
  return false;
}

TEST_CASE("Buffers lie in huge pages only if that is asked for") {
  const bool asked = GENERATE(false, true);
  const bool can_have = std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled").is_open();
  Rig rig({.kind = "iwarp", .server = {.huge_pages = asked}});
  Client client = rig.connect();
  for (const std::size_t size : {100UL, 40 * kKiB, kMiB + 1, 16 * kMiB}) check_echo(client, size);
  for (const std::size_t size : {300UL, kMiB, 40 * kMiB}) {
    const transport::Buffer buffer = rig.context().pool->take(size);
    CHECK(is_advised_huge(&buffer.bytes().front()) == (asked && can_have));
    CHECK(is_advised_huge(&buffer.bytes().back()) == (asked && can_have));
  }
}

}  // namespace
}  // namespace rdmarpc::test
