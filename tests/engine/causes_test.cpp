// Errors and warnings name their real cause.
#include <rdmarpc/devices.h>
#include <rdmarpc/tirpc.h>

#include "proto/text.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("Any bytes become text, and text stays as it is") {
  CHECK(in_quotes("caf\xe9") == R"("caf\xe9")");
  CHECK(in_quotes("\xf0\x9f") == R"("\xf0\x9f")");
  CHECK(in_quotes("\xc0\xaf\xed\xa0\x80") == R"("\xc0\xaf\xed\xa0\x80")");
  CHECK(in_quotes("café \"a\\b\"\n") == R"("café \"a\\b\"\n")");
  CHECK(printable(std::string("\x1b[2J\0\xc2\x9b", 7)) == R"(\x1b[2J\x00\x9b)");
  for (int first = 0; first < 256; ++first) {
    for (int second = 0; second < 256; ++second) {
      const std::string text =
          in_quotes(std::string{static_cast<char>(first), static_cast<char>(second)});
      if (printable(text) != text) FAIL(text);
    }
  }
}

TEST_CASE("A result that is larger than its memory gives the sizes") {
  Rig rig({.kind = GENERATE(from_range(transports()))});
  Client client = rig.connect();
  const unsigned size = GENERATE(100, 100'000);
  Data memory(size - 10);
  const Error error = error_of(rdmarpc_test_1_client(client).test_read({0, size}, memory).wait());
  CHECK_THAT(error.message, ContainsSubstring(std::to_string(size - 10)));
  // ERR_CHUNK cannot carry a size, so there the server logs it.
  const bool in_chunk = error.rejection.has_value();
  CHECK(in_chunk == (size > 4096 && rig.kind() != "tcp"));
  CHECK_THAT(in_chunk ? rig.log.back() : error.message,
             ContainsSubstring(in_chunk ? "a reply of 1000" : "has " + std::to_string(size)));
}

TEST_CASE("A call or a reply over the limit fails alone, and says so") {
  Rig rig({.kind = GENERATE(from_range(transports())), .server = {.max_call_bytes = 100'000}});
  Client client = rig.connect("", {.max_reply_bytes = 300'000});
  const Data data = noise(200'000);
  Call call = echo_call(client, data, {});
  call.resendable();
  CHECK_THAT(error_of(client.call(std::move(call))).message,
             ContainsSubstring("the call has 200052 bytes") && ContainsSubstring("limit"));
  CHECK_THAT(rig.log.back(),
             ContainsSubstring("refused a call of 200052 bytes; the limit is 100000"));
  if (rig.kind() == "tcp") {
    CHECK_THAT(error_of(rdmarpc_test_1_client(client).test_read({0, 400'000}).wait()).message,
               ContainsSubstring("max_reply_bytes is 300000"));
  }
  check_echo(client, 50'000);
  CHECK(client.statistics().connections_made == 1);
}

TEST_CASE("A call that passes the limit in a later fragment is refused, and the next one served") {
  Rig rig({.kind = "tcp", .server = {.max_call_bytes = 10'000}});
  RawSocket peer(rig);
  peer.connect(rig.address);
  const Procedure null = test_program::test_procedure(TEST_NULL);
  const std::size_t first = GENERATE(4, 6000);
  const Data call = rpc_call(7, null) + noise(20'000);
  peer.send(words({first}) + call.part(0, first) + words({11'000}) + call.part(first, 11'000) +
            words({0x8000'0000 + call.size() - first - 11'000}) + call.part(first + 11'000));
  peer.send(words({0x8000'0028}) + rpc_call(8, null));
  CHECK(peer.receive(28) == words({0x8000'0018}) + rpc_reply(7, 4));
  CHECK(peer.receive(28) == words({0x8000'0018}) + rpc_reply(8));
  rig.settle();
  CHECK(rig.server.statistics().memory_bytes == 0);
}

TEST_CASE("Results over MAX_REPLY still work on TCP, and both ends warn of them once") {
  Rig rig({.kind = "tcp"});
  rig.server.add(procedure(1), xdr::with_max_results(1000, [](Request request) {
                   request.results().fixed(noise(request.args().u32()));
                   std::move(request).reply();
                 }));
  Client client = rig.connect();
  std::vector<std::string> warnings;
  client.on_warning([&](std::string_view text) { warnings.emplace_back(text); });
  for (const std::uint32_t size : {1000, 8000, 9000}) {
    Call call = client.prepare(procedure(1));
    call.max_results(1000).args().u32(size);
    must(client.call(std::move(call)));
    CHECK(warnings.size() == (size > 1000 ? 1 : 0));
  }
  for (const std::string& text : {warnings.at(0), rig.log.back()}) {
    CHECK_THAT(text, ContainsSubstring("gave 8000 bytes") && ContainsSubstring("MAX_REPLY"));
  }
}

TEST_CASE("The bridge says why it made no handle") {
  const auto [url, status, number, words] =
      GENERATE(table<std::string, clnt_stat, int, std::string>({
          {"udp://127.0.0.1", RPC_UNKNOWNPROTO, 0, "must start with"},
          {"iwarp://127.0.0.1?credit=3", RPC_SYSTEMERROR, EINVAL, "no setting \"credit\""},
          {"iwarp://127.0.0.1?ord=3", RPC_SYSTEMERROR, EINVAL, "a listener's settings"},
          {"tcp://127.0.0.1", RPC_SYSTEMERROR, EINVAL, "needs a port"},
          {"rdma://127.0.0.1", RPC_SYSTEMERROR, ENODEV, "no RDMA device"},
      }));
  if (number == ENODEV && !list_devices().empty()) return;
  CHECK(rdmarpc_clnt_create(url.c_str(), RDMARPC_TEST, 1) == nullptr);
  CHECK(rpc_createerr.cf_stat == status);
  CHECK(rpc_createerr.cf_error.re_errno == number);
  CHECK_THAT(rdmarpc_clnt_create_error(), ContainsSubstring(words));
}

}  // namespace
}  // namespace rdmarpc::test
