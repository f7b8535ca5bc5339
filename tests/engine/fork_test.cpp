// What a child of fork() may do with its parent's clients, servers and loops.
#include <rdmarpc/tirpc.h>
#include <sys/wait.h>

#include "daemon/test_program/test_file.h"
#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

/// Catch2 cannot report from a child, so each check there has its own exit status.
void require_in_child(bool holds, int status) {
  if (!holds) _exit(status);
}

bool blames_fork(const Result<Reply>& outcome) {
  return !outcome && !outcome.error().may_have_run &&
         outcome.error().message.find("before fork()") != std::string::npos;
}

template <typename Body>
int status_of_child(Rig& rig, Body body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(50);
    body();
    _exit(0);
  }
  int status = -1;
  rig.run_until([&] { return waitpid(child, &status, WNOHANG) == child; });
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

TEST_CASE(
    "After fork(), the parent's client fails at once, a new one works, and the parent's goes on",
    "[device]") {
  const std::string kind = GENERATE(from_range(transports()));
  if (kind == "sim") return;
  Rig rig({.kind = kind});
  std::optional<Client> client =
      must(Client::connect(rig.address, {.loop = GENERATE(true, false) ? &rig.loop() : nullptr,
                                         .wait_for_connection = false}));
  const auto call_in_parent = [&] {
    std::atomic<int> succeeded = -1;
    client->call(client->prepare(test_program::test_procedure(TEST_NULL)),
                 [&](const Result<Reply>& outcome) { succeeded = outcome ? 1 : 0; });
    rig.run_until([&] { return succeeded >= 0; });
    CHECK(succeeded == 1);
  };
  call_in_parent();

  CHECK(status_of_child(rig, [&] {
          require_in_child(blames_fork(null_call(*client)), 1);
          bool failed = false;
          client->call(client->prepare(procedure(0)),
                       [&](const Result<Reply>& outcome) { failed = blames_fork(outcome); });
          require_in_child(failed && !client->info(), 2);
          client.reset();
          require_in_child(!Client::connect(rig.address, {.loop = &rig.loop()}), 3);
          require_in_child(!rig.server.listen("tcp://127.0.0.1:0"), 4);
          rig.server.stop();

          Result<Client> own = Client::connect(rig.address);
          require_in_child(static_cast<bool>(own), 5);
          const Data data = noise(100'000);
          Data sink(data.size());
          const Result<Reply> echo = own->call(echo_call(*own, data, sink));
          require_in_child(echo && echo->results().bulk() == data.size() && sink == data, 6);
        }) == 0);

  call_in_parent();
  CHECK(client->statistics().connections_made == 1);
}

TEST_CASE("After fork(), the parent's libtirpc handle fails at once with ECHILD") {
  Rig rig({.kind = "tcp"});
  CLIENT* const handle = rdmarpc_clnt_create(rig.address.c_str(), RDMARPC_TEST, 1);
  REQUIRE(handle != nullptr);
  CHECK(status_of_child(rig, [&] {
          const clnt_stat status =
              clnt_call(handle, 0, nullptr, nullptr, nullptr, nullptr, (timeval{100, 0}));
          rpc_err error{};
          clnt_geterr(handle, &error);
          require_in_child(status == RPC_SYSTEMERROR && error.re_errno == ECHILD, 1);
          clnt_destroy(handle);
        }) == 0);
  clnt_destroy(handle);
}

}  // namespace
}  // namespace rdmarpc::test
