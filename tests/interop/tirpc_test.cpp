// Stock libtirpc, with rpcgen's routines for the test program, against our server.
#include <rdmarpc/tirpc.h>

#include "daemon/test_program/test_file.h"
#include "daemon/test_program/test_service.h"
#include "tests/support/world.h"
#include "transport/url.h"

namespace rdmarpc::test {
namespace {

class StockClient {
 public:
  StockClient(const std::string& url, rpcprog_t program, rpcvers_t version) {
    sockaddr_in address{
        AF_INET, htons(must(transport::parse_url(url)).port), {htonl(INADDR_LOOPBACK)}, {}};
    int socket = RPC_ANYSOCK;
    handle_ = clnttcp_create(&address, program, version, &socket, 0, 0);
    REQUIRE(handle_ != nullptr);
  }
  StockClient(const StockClient&) = delete;
  StockClient& operator=(const StockClient&) = delete;
  ~StockClient() {
    auth_destroy(handle_->cl_auth);
    clnt_destroy(handle_);
  }

  template <typename In, typename Out>
  clnt_stat call(rpcproc_t number, bool_t (*encode)(XDR*, In*), In args,
                 bool_t (*decode)(XDR*, Out*), Out& results) {
    return clnt_call(handle_, number, reinterpret_cast<xdrproc_t>(encode), &args,
                     reinterpret_cast<xdrproc_t>(decode), &results, (timeval{30, 0}));
  }
  CLIENT* operator->() const { return handle_; }

 private:
  CLIENT* handle_;
};

char* chars(Data& data) { return reinterpret_cast<char*>(data.data()); }

TEST_CASE("libtirpc calls every procedure of the test program") {
  Server server;
  const auto service = test_program::make_test_service(server);
  const std::string url = must(server.listen("tcp://127.0.0.1:0"));
  StockClient client(url, RDMARPC_TEST, RDMARPC_TEST_V1);

  Data sent = noise(1'000'001);
  Data returned(sent.size());
  test_echo_message echoed{{0, chars(returned)}, 0};
  REQUIRE(client.call(TEST_ECHO, xdr_test_echo_message, {{1'000'001, chars(sent)}, 1ULL << 40},
                      xdr_test_echo_message, echoed) == RPC_SUCCESS);
  CHECK((echoed.data.data_len == sent.size() && echoed.tag == 1ULL << 40));
  CHECK(returned == sent);

  test_read_result read{{0, chars(returned)}, 1};
  REQUIRE(client.call(TEST_READ, xdr_test_read_args, {8, 13}, xdr_test_read_result, read) ==
          RPC_SUCCESS);
  CHECK(returned.part(0, read.data.data_len) == hex("3c6ef372fe94f82a daa66d2c7d"));
  CHECK(read.eof == 0);

  for (const std::uint64_t offset : {8, 9}) {
    test_write_result written{};
    REQUIRE(client.call(TEST_WRITE, xdr_test_write_args, {offset, {13, chars(returned)}, 1},
                        xdr_test_write_result, written) == RPC_SUCCESS);
    CHECK((written.count == 13 && (written.matches == 1) == (offset == 8)));
  }

  std::array<gid_t, 2> groups{5, 6};
  std::string machine = "machine";
  client->cl_auth = authunix_create(machine.data(), 1234, 56, 2, groups.data());
  test_attributes attributes{};
  REQUIRE(client.call(TEST_STAT, xdr_u_int64_t, std::uint64_t{77}, xdr_test_attributes,
                      attributes) == RPC_SUCCESS);
  CHECK((attributes.id == 77 && attributes.uid == 1234 && attributes.gid == 56));

  u_int number = 0;
  CHECK(client.call(TEST_DELAY, xdr_u_int, 3U, xdr_u_int, number) == RPC_SUCCESS);
  CHECK(number == 3);
  CHECK(client.call(TEST_DELAY, xdr_u_int, 60'001U, xdr_u_int, number) == RPC_CANTDECODEARGS);
  CHECK(client.call(99, xdr_u_int, 0U, xdr_u_int, number) == RPC_PROCUNAVAIL);
  CHECK(StockClient(url, RDMARPC_TEST, 2).call(0, xdr_u_int, 0U, xdr_u_int, number) ==
        RPC_PROGVERSMISMATCH);
  CHECK(StockClient(url, 5, 1).call(0, xdr_u_int, 0U, xdr_u_int, number) == RPC_PROGUNAVAIL);
  server.stop();
}

TEST_CASE("The bridge sends the XID that clnt_control sets, and reports it") {
  Server server;
  server.add(procedure(1), [](Request request) {
    request.results().u32(request.xid());
    std::move(request).reply();
  });
  const std::string url = must(server.listen("iwarp://127.0.0.1:0"));
  CLIENT* const handle = rdmarpc_clnt_create(url.c_str(), procedure(1).program, 1);
  REQUIRE(handle != nullptr);
  u_int xid = 12345;
  u_int seen = 0;
  clnt_control(handle, CLSET_XID, &xid);
  CHECK(clnt_call(handle, 1, nullptr, nullptr, reinterpret_cast<xdrproc_t>(xdr_u_int), &seen,
                  (timeval{30, 0})) == RPC_SUCCESS);
  xid = 0;
  clnt_control(handle, CLGET_XID, &xid);
  CHECK((seen == 12345 && xid == 12345));
  clnt_destroy(handle);
}

}  // namespace
}  // namespace rdmarpc::test
