// Version 4's state, and calls to clients, with everything happening at once.
#include <future>

#include "tests/nfs/v4/client.h"

namespace rdmarpc::test::v4 {
namespace {

/// Adds 1 to the number in the file, under a lock for which it waits.
void count_under_lock(Session& session, const Data& file) {
  const Data opened = session.open(file).stateid();
  Answer locked = session.lock(file, opened, {WRITEW_LT});
  for (; locked.status == NFS4ERR_DENIED; locked = session.lock(file, opened, {WRITEW_LT}))
    session.next_notice();
  const Data got = session.on(file, words({OP_READ}) + opened + words({0, 0, 4})).value();
  std::ignore = session.write(file, locked.stateid(), words({word_at(got, 2) + 1})).value();
  if (word_at(got, 2) % 2 == 0) std::ignore = session.unlock(file, locked.stateid()).value();
  std::ignore = session.close(file, opened).value();
}

TEST_CASE("Locks exclude while other clients come, go and are expired", "[nfs4]") {
  NfsRig rig("iwarp", [](NfsRig& it) {
    it.options = {.threads = 2, .workers = 16, .spread = Spread::kByLoad};
  });
  const std::array urls{rig.url, must(rig.server.value().listen("tcp://127.0.0.1:0"))};
  rig.put("counter", words({0}));
  const Data file = rig.handle_of("counter");
  constexpr int kClients = 4;
  constexpr int kRounds = 25;
  std::vector<std::future<void>> clients;
  clients.reserve(kClients);
  for (int index = 0; index < kClients; ++index) {
    clients.push_back(std::async(std::launch::async, [&, index] {
      Session session(urls.at(index % 2), "counter " + std::to_string(index));
      for (int round = 0; round < kRounds; ++round) count_under_lock(session, file);
    }));
  }
  // Each takes the lock if it can, and never gives it back by itself.
  for (std::uint64_t round = 0; round < 20; ++round) {
    Session passing(urls.at(round % 2), "passing", {.verifier = round});
    passing.lock(file, passing.open(file).stateid(), {WRITEW_LT});
    rig.reload();
    for (const nfs::ClientStatus& client : rig.service().state().clients) {
      if (client.name == "passing" && round % 2 == 1) CHECK(rig.service().expire(client.id));
    }
  }
  for (std::future<void>& client : clients) CHECK_NOTHROW(client.get());
  CHECK(rig.get("counter") == words({std::uint64_t{kClients} * kRounds}));
}

}  // namespace
}  // namespace rdmarpc::test::v4
