// Every kind of chunk against Linux's nfsd, in NFSv3 calls (RFC 1813). The kernel suite runs this,
// with RDMARPC_TEST_NFSD and RDMARPC_TEST_MOUNTD set to URLs.
#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

constexpr Procedure nfs(std::uint32_t number) { return {100003, 3, number}; }

Client connect_to(const char* variable) {
  const char* const url = std::getenv(variable);  // NOLINT(*-mt-unsafe)
  REQUIRE(url != nullptr);
  return must(Client::connect(url, {.auth_sys = AuthSys()}));
}

void skip_attributes(XdrReader& in) { in.fixed(in.boolean() ? 84 : 0); }

Data mount_export() {
  Client mountd = connect_to("RDMARPC_TEST_MOUNTD");
  Call call = mountd.prepare({100005, 3, 1});
  call.args().string("/srv/export");
  const Reply reply = must(mountd.call(std::move(call)));
  Decoder in = reply.results();
  REQUIRE(in.u32() == 0);
  return in.opaque(64);
}

Data create(Client& client, const Data& directory, const std::string& name) {
  Call call = client.prepare(nfs(8));
  call.args().fixed(opaque(directory) + opaque(text(name)) +
                    words({0, 1, 0644, 0, 0, 1, 0, 0, 0, 0}));
  const Reply reply = must(client.call(std::move(call)));
  Decoder in = reply.results();
  REQUIRE((in.u32() == 0 && in.boolean()));
  return in.opaque(64);
}

TEST_CASE("Linux's nfsd takes our chunks and returns the same bytes", "[.nfsd]") {
  const Data root = mount_export();
  Client client = connect_to("RDMARPC_TEST_NFSD");
  const Data file = create(client, root, "data");
  for (const std::uint32_t size : {1, 3901, 4097, 32768, 100'003}) {
    for (const bool long_call : {false, true}) {
      CAPTURE(size, long_call);
      const Data data = noise(size, size + (long_call ? 1 : 0));
      Call write = client.prepare(nfs(7));
      write.args().fixed(opaque(file) + words({0, 0, size, 2}));
      long_call ? write.args().opaque(data) : write.args().bulk(data);
      const Reply written = must(client.call(std::move(write)));
      REQUIRE(written.results().u32() == 0);

      Data sink(size);
      Call read = client.prepare(nfs(6));
      read.args().fixed(opaque(file) + words({0, 0, size}));
      read.expect_bulk(sink);
      const Reply reply = must(client.call(std::move(read)));
      Decoder in = reply.results();
      REQUIRE(in.u32() == 0);
      skip_attributes(in);
      CHECK(in.u32() == size);
      in.boolean();
      CHECK(in.bulk() == size);
      CHECK(sink == data);
    }
  }

  for (int i = 0; i < 40; ++i) create(client, root, std::string(200, 'n') + std::to_string(i));
  Call list = client.prepare(nfs(16));
  list.args().fixed(opaque(root) + words({0, 0, 0, 0, 32768}));
  list.max_results(32768);
  const Reply reply = must(client.call(std::move(list)));
  Decoder in = reply.results();
  REQUIRE(in.u32() == 0);
  skip_attributes(in);
  in.u64();
  int names = 0;
  for (; in.boolean(); ++names) in.u64(), in.string(255), in.u64();
  CHECK((in.boolean() && names == 43));
  CHECK(client.statistics().connections_made == 1);
}

// On siw, such a close in MPA's peer-to-peer mode crashes Linux 6.1's connection manager.
TEST_CASE("Linux's nfsd still serves after connections that closed unused", "[.nfsd]") {
  for (int round = 0; round < 50; ++round) connect_to("RDMARPC_TEST_NFSD");
  Client client = connect_to("RDMARPC_TEST_NFSD");
  CHECK(client.call(client.prepare(nfs(0))));
}

}  // namespace
}  // namespace rdmarpc::test
