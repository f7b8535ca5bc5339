// The system's own .x files, unchanged, as typed services; and the block store of the manual.
#include <mount.rdmarpc.h>
#include <spray.rdmarpc.h>
#include <sys/mman.h>

#include <deque>

#include "docs/examples/block_store.h"
#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

struct Spray : sprayprog_1_server {
  void sprayproc_spray(const sprayarr& data, Responder<Void> responder) override {
    ++total.counter;
    total.clock.usec += data.sprayarr_len;
    std::move(responder.request()).ignore();
  }
  void sprayproc_get(Responder<spraycumul> responder) override { responder.reply(total); }
  void sprayproc_clear(Responder<Void> responder) override {
    total = {};
    responder.reply();
  }
  spraycumul total{};
};

TEST_CASE("spray.x works as a typed service, in order of arrival", "[device]") {
  Spray service;
  Rig rig({.kind = GENERATE(filter([](const std::string& kind) { return kind != "sim"; },
                                   from_range(transports())))});  // Workers need real time.
  service.add_to(rig.server, RunOn::kInOrder);
  const Data data = noise(SPRAYMAX);
  Client client = rig.connect();
  sprayprog_1_client spray(client);
  must(spray.sprayproc_clear().wait());
  // These need Reads, which the inline call behind them must not overtake.
  for (int i = 0; i < 50; ++i) spray.sprayproc_spray(AsOpaque{data}).then([](const auto&) {});
  const auto reply = must(spray.sprayproc_get().wait());
  CHECK(reply.results().counter == 50);
  CHECK(reply.results().clock.usec == 50 * SPRAYMAX);
}

struct Mount : mountprog_1_server {
  void mountproc_mnt(const dirpath& path, Responder<fhstatus> responder) override {
    fhstatus status{};
    status.fhs_status = path[0] == '/' ? 0 : ENOENT;
    std::string_view(path).copy(status.fhstatus_u.fhs_fhandle, FHSIZE);
    if (status.fhs_status == 0) mounted.emplace_back(path);
    responder.reply(status);
  }
  void mountproc_dump(Responder<mountlist> responder) override {
    std::deque<mountbody> nodes;
    mountlist list = nullptr;
    for (std::string& path : mounted)
      list = &nodes.emplace_back(mountbody{host.data(), path.data(), list});
    responder.reply(list);
  }
  void mountproc_umnt(const dirpath& path, Responder<Void> responder) override {
    std::erase(mounted, path);
    responder.reply();
  }
  void mountproc_umntall(Responder<Void> responder) override {
    responder.reject(Status::kProcUnavail);
  }
  void mountproc_export(Responder<exports> responder) override {
    groupnode group{host.data(), nullptr};
    exportnode node{mounted.at(0).data(), &group, nullptr};
    exportnode* const list = &node;  // NOLINT(misc-const-correctness): reply() takes this type.
    responder.reply(list);
  }
  void mountproc_exportall(Responder<exports> responder) override { responder.reply(nullptr); }

  std::string host = "client";
  std::vector<std::string> mounted;
};

TEST_CASE("mount.x works as a typed service", "[device]") {
  Mount service;
  Rig rig({.kind = GENERATE(from_range(transports()))});
  service.add_to(rig.server);
  Client client = rig.connect();
  mountprog_1_client mount(client);
  must(mount.mountproc_null().wait());
  std::string path = "relative";
  const auto missing = must(mount.mountproc_mnt(path.data()).wait());
  CHECK(missing.results().fhs_status == ENOENT);
  for (int i = 0; i < 100; ++i) {
    path = "/" + std::to_string(i) + std::string(900, 'p');
    const auto reply = must(mount.mountproc_mnt(path.data()).wait());
    REQUIRE(std::string(reply.results().fhstatus_u.fhs_fhandle, FHSIZE) == path.substr(0, FHSIZE));
  }
  must(mount.mountproc_umnt(path.data()).wait());

  const auto dump = must(mount.mountproc_dump().wait());  // A Long Reply.
  std::vector<std::string> listed;
  for (const mountbody* node = dump.results(); node != nullptr; node = node->ml_next) {
    listed.insert(listed.begin(), node->ml_directory);
  }
  CHECK((listed.size() == 99 && listed == service.mounted));
  const auto exported = must(mount.mountproc_export().wait());
  CHECK(std::string(exported.results()->ex_groups->gr_name) == "client");
  const auto none = must(mount.mountproc_exportall().wait());
  CHECK(none.results() == nullptr);
  CHECK(must(error_of(mount.mountproc_umntall().wait()).rejection).status == Status::kProcUnavail);
}

TEST_CASE("The block store's large transfers are not copied, nor registered for each call",
          "[device]") {
  const transport::Descriptor file(memfd_create("blocks", 0));
  BlockStore store(file.get());
  Rig rig({.kind = providers().back()});
  store.add_to(rig.server, RunOn::kWorker);
  Data memory = noise(BLOCK_MAX) + Data(BLOCK_MAX);
  const MutableBytes sink = MutableBytes(memory).last(BLOCK_MAX);
  Client client = rig.connect();
  const Registration registration = client.register_memory(memory);
  blocks_1_client blocks(client);

  TransportCounters warm;
  for (std::uint64_t i = 0; i < 12; ++i) {
    if (i == 4) warm = rig.loop().counters();
    const auto written =
        must(blocks.block_write({i * 4097, AsOpaque{Bytes(memory).first(BLOCK_MAX)}}).wait());
    const auto read = must(blocks.block_read({i * 4097, BLOCK_MAX}, sink).wait());
    REQUIRE((written.results() == 0 && read.results().error == 0));
    REQUIRE(std::memcmp(memory.data(), sink.data(), BLOCK_MAX) == 0);
    std::ranges::fill(sink.first(100), std::byte{0});
    rig.run_until([&] { return rig.server.statistics().calls_in_progress == 0; });
  }
  const TransportCounters after = client.statistics().transport;
  CHECK(after.copied_bytes <= (rig.kind() == "rdma" ? 0 : 24 * BLOCK_MAX / 100));
  if (must(client.info()).remote_invalidation) CHECK(after.registrations == warm.registrations);
  const auto own_memory = must(blocks.block_read({11 * 4097, 5000}).wait());
  CHECK(Data(bytes_of(own_memory.results().block_read_result_u.data)) == memory.part(0, 5000));
}

}  // namespace
}  // namespace rdmarpc::test
