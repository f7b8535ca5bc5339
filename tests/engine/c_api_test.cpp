#include <poll.h>
#include <rdmarpc/rdmarpc.h>

#include "tests/support/data.h"

namespace rdmarpc::test {
namespace {

constexpr std::uint32_t kProgram = 0x2000'0003;

struct Seen {
  int callbacks = 0;
  rdmarpc_error error{};
  std::vector<rdmarpc_request*> held;
  int released = 0;
};

void describe_caller(void* context, rdmarpc_request* request) {
  rdmarpc_auth_sys auth{};
  if (!rdmarpc_request_auth_sys(request, &auth))
    return rdmarpc_request_reject(request, RDMARPC_AUTH_ERROR);
  rdmarpc_encoder* const out = rdmarpc_request_results(request);
  rdmarpc_put_u64(out, rdmarpc_get_u64(rdmarpc_request_args(request)) + auth.uid + auth.gids[1]);
  rdmarpc_put_u32(out, rdmarpc_request_peer(request)->sa_family);
  const iovec data{std::memset(rdmarpc_request_allocate(request, 9000), 'x', 9000), 9000};
  rdmarpc_put_bulk(out, &data, 1);
  rdmarpc_request_on_release(
      request, [](void* seen) { ++static_cast<Seen*>(seen)->released; }, context);
  rdmarpc_request_reply(request);
}

void note_failure(void* context, rdmarpc_reply* reply, const rdmarpc_error* error) {
  Seen& seen = *static_cast<Seen*>(context);
  ++seen.callbacks;
  if (error != nullptr) seen.error = *error;
  rdmarpc_reply_destroy(reply);
}

TEST_CASE(
    "The C API serves and calls on the application's loop, and turns exceptions into errors") {
  Seen seen;
  rdmarpc_error error{};
  rdmarpc_loop* const loop = rdmarpc_loop_create(&error);
  rdmarpc_server_options server_options{};
  CHECK(rdmarpc_server_create(&server_options, &error) == nullptr);
  CHECK_THAT(error.message, ContainsSubstring("size is not set"));
  server_options.size = sizeof server_options;
  server_options.loop = loop;
  rdmarpc_server* const server = rdmarpc_server_create(&server_options, &error);
  const auto add = [&](std::uint32_t number, rdmarpc_handler* handler) {
    return rdmarpc_server_add(server, kProgram, 2, number, handler, &seen, RDMARPC_ON_LOOP, &error);
  };
  REQUIRE(add(1, describe_caller));
  REQUIRE(add(2, [](void* context, rdmarpc_request* request) {
    static_cast<Seen*>(context)->held.push_back(request);
  }));
  CHECK((!add(1, describe_caller) && error.kind == RDMARPC_INVALID));
  CHECK(rdmarpc_client_connect(nullptr, nullptr, nullptr) == nullptr);

  const std::array<std::uint32_t, 2> gids{10, 20};
  const rdmarpc_auth_sys auth{"machine", 300, 1, gids.data(), 2};
  const rdmarpc_client_options options{sizeof options, loop, 0, 0, 0, 0, &auth};
  rdmarpc_client* const client = rdmarpc_client_connect(
      rdmarpc_server_listen(server, "iwarp://127.0.0.1:0", &error), &options, &error);
  REQUIRE(client != nullptr);

  std::string memory(9000, ' ');
  rdmarpc_registration* const registration = rdmarpc_client_register(client, memory.data(), 9000);
  const std::array<iovec, 2> pieces{{{&memory[5000], 4000}, {memory.data(), 5000}}};
  rdmarpc_call* call = rdmarpc_call_create(client, kProgram, 2, 1);
  rdmarpc_put_u64(rdmarpc_call_args(call), 4000);
  rdmarpc_call_expect_bulk(call, pieces.data(), 2);
  rdmarpc_reply* const reply = rdmarpc_call_wait(call, &error);
  REQUIRE(reply != nullptr);
  CHECK(rdmarpc_get_u64(rdmarpc_reply_results(reply)) == 4320);
  CHECK(rdmarpc_get_u32(rdmarpc_reply_results(reply)) == AF_INET);
  CHECK((rdmarpc_reply_get_bulk(reply) == 9000 && memory == std::string(9000, 'x')));
  CHECK((rdmarpc_get_u32(rdmarpc_reply_results(reply)) == 0 &&
         !rdmarpc_decoder_ok(rdmarpc_reply_results(reply))));
  CHECK(seen.released == 1);

  CHECK(rdmarpc_call_wait(rdmarpc_call_create(client, kProgram, 1, 1), &error) == nullptr);
  CHECK((error.status == RDMARPC_PROG_MISMATCH && error.low == 2 && !error.may_have_run));

  for (const rdmarpc_error_kind ending : {RDMARPC_TIMED_OUT, RDMARPC_CANCELLED}) {
    call = rdmarpc_call_create(client, kProgram, 2, 2);
    if (ending == RDMARPC_TIMED_OUT) rdmarpc_call_timeout(call, 20);
    const rdmarpc_call_id id = rdmarpc_call_get_id(call);
    REQUIRE(rdmarpc_call_start(call, note_failure, &seen, &error));
    if (ending == RDMARPC_CANCELLED) rdmarpc_client_cancel(client, id);
    for (seen.callbacks = 0; seen.callbacks == 0;) {
      pollfd entry{rdmarpc_loop_descriptor(loop), POLLIN, 0};
      poll(&entry, 1, rdmarpc_loop_next_timeout(loop));
      REQUIRE(rdmarpc_loop_progress(loop, 0, &error));
    }
    CHECK((seen.error.kind == ending && seen.error.may_have_run));
  }

  rdmarpc_call_destroy(rdmarpc_call_create(client, kProgram, 2, 1));
  rdmarpc_client_destroy(client);
  rdmarpc_server_destroy(server);
  rdmarpc_loop_destroy(loop);
  rdmarpc_registration_destroy(registration);
  rdmarpc_reply_destroy(reply);
  for (rdmarpc_request* request : seen.held) rdmarpc_request_reply(request);
}

}  // namespace
}  // namespace rdmarpc::test
