// Clients, sessions, and what makes each call run once.
#include <future>

#include "tests/nfs/v4/client.h"

namespace rdmarpc::test::v4 {
namespace {

Data make_directory(std::string_view entry) {
  return words({OP_CREATE, NF4DIR}) + name(entry) + attributes({}, {});
}

TEST_CASE("Version 4 refuses what it does not serve, as the RFCs say", "[nfs4]") {
  const NfsRig rig;
  Session session(rig.url, "one");
  for (const std::uint32_t minor_version : {0, 3}) {
    const Answer answer = session.send({words({OP_PUTROOTFH})}, minor_version);
    CHECK(answer.status == NFS4ERR_MINOR_VERS_MISMATCH);
    CHECK(answer.count == 0);
  }
  CHECK(session.send({words({OP_PUTROOTFH})}).status == NFS4ERR_OP_NOT_IN_SESSION);
  CHECK(session.send({session.sequence(), words({OP_SEEK}) + Data(28)}, 1).status ==
        NFS4ERR_OP_ILLEGAL);
  for (const nfs_opnum4 number :
       {OP_DELEGRETURN, OP_LAYOUTGET, OP_OPENATTR, OP_READ_PLUS, OP_RENEW, OP_SETCLIENTID})
    CHECK(session.on(rig.root, words({number})).status == NFS4ERR_NOTSUPP);
  const Data fencing = words({OP_EXCHANGE_ID, 0, 1}) + name("two") + words({4, SP4_NONE, 0});
  CHECK(session.send({fencing}, 1).status == NFS4ERR_INVAL);
  CHECK(session.send({fencing}, 2).status == NFS4_OK);
  constexpr auto kAcl = static_cast<attribute4>(12);
  CHECK(session.on(rig.root, words({OP_SETATTR}) + anonymous() + attributes({kAcl}, words({0})))
            .status == NFS4ERR_ATTRNOTSUPP);
  CHECK(session.on(rig.root, words({OP_LOOKUP, 100})).status == NFS4ERR_BADXDR);
  CHECK(session.run(std::vector(63, words({OP_PUTROOTFH}))).status == NFS4_OK);
  CHECK(session.run(std::vector(64, words({OP_PUTROOTFH}))).status == NFS4ERR_TOO_MANY_OPS);
}

TEST_CASE("Either version of NFS can be turned off", "[nfs4]") {
  const bool has_version3 = GENERATE(true, false);
  NfsRig rig;
  rig.config.nfs3 = has_version3;
  rig.config.nfs4 = !has_version3;
  rig.restart();
  for (const Procedure procedure : {Procedure{100003, 3, 0}, {100005, 3, 0}, {100003, 4, 0}}) {
    Client& client = rig.client.value();
    CHECK(static_cast<bool>(client.call(client.prepare(procedure))) ==
          (has_version3 == (procedure.version == 3)));
  }
}

TEST_CASE("A session has no more slots than a connection has credits", "[nfs4]") {
  const NfsRig rig;
  rig.service().set_limits({.credits = 20});
  CHECK(Session(rig.url, "few", {.slots = 3}).slots == 3);
  CHECK(Session(rig.url, "many", {.slots = 1000}).slots == 20);
  rig.service().set_limits({.credits = 4096, .memory_bytes = 16 << 20});
  CHECK(Session(rig.url, "short of memory", {.slots = 1000}).slots < 20);
}

TEST_CASE("A call that is sent again on any connection gets its first reply", "[nfs4]") {
  NfsRig rig("iwarp", [](NfsRig& it) { it.options = {.threads = 2, .spread = Spread::kByLoad}; });
  Session session(rig.url, "one");
  const std::vector call{session.sequence(), put(rig.root), make_directory("new")};
  const Data first = session.send(call).value();
  REQUIRE(fs::remove(rig.top / "new"));
  session.reconnect(must(rig.server.value().listen("tcp://127.0.0.1:0")));
  CHECK(session.send(call).value() == first);
  CHECK(session.send({call[0], put(rig.root), look_up("new")}).status == NFS4ERR_SEQ_FALSE_RETRY);
  REQUIRE(session.run({}).status == NFS4_OK);
  CHECK(session.send(call).status == NFS4ERR_SEQ_MISORDERED);
  CHECK_FALSE(fs::exists(rig.top / "new"));
}

TEST_CASE("A call that is sent again while it runs waits for its original", "[nfs4]") {
  const NfsRig rig;
  Session session(rig.url, "one");
  std::promise<void> release;
  std::atomic<int> flushes = 0;
  const FlushHook hook([&, released = release.get_future().share()](const fs::path&) {
    ++flushes;
    released.wait();
    return 0;
  });
  const std::vector call{session.sequence(), put(rig.root), make_directory("new")};
  const auto start = [&] {
    return std::async(std::launch::async, [&] { return session.send(call); });
  };
  std::future<Answer> original = start();
  const bool is_flushing = comes_true([&] { return flushes > 0; });
  std::future<Answer> retry = start();
  const std::future_status early = retry.wait_for(std::chrono::milliseconds(200));
  release.set_value();
  CHECK(is_flushing);
  CHECK(early == std::future_status::timeout);
  CHECK(original.get().value() == retry.get().value());
}

TEST_CASE("A change whose reply could not be kept does not run", "[nfs4]") {
  NfsRig rig;
  rig.put("file", noise(1940));
  Session session(rig.url, "one");
  const Answer answer =
      session.run({put(rig.handle_of("file")), words({OP_READ}) + anonymous() + words({0, 0, 1900}),
                   put(rig.root), make_directory("new")});
  CHECK(answer.status == NFS4ERR_REP_TOO_BIG_TO_CACHE);
  CHECK(answer.count == 4);
  CHECK_FALSE(fs::exists(rig.top / "new"));
}

TEST_CASE("A client that restarts, or is expired, loses its sessions and its locks", "[nfs4]") {
  NfsRig rig;
  rig.put("file");
  const Data file = rig.handle_of("file");
  Session holder(rig.url, "holder");
  Session other(rig.url, "other");
  const Data opened = other.open(file).stateid();
  REQUIRE(holder.lock(file, holder.open(file).stateid()).status == NFS4_OK);
  REQUIRE(other.lock(file, opened).status == NFS4ERR_DENIED);
  if (GENERATE(true, false)) {
    const Session restarted(rig.url, "holder", {.verifier = 2});
  } else {
    const nfs::ClientStatus client = rig.service().state().clients.at(0);
    CHECK(client.name == "holder");
    CHECK(client.files.at(0).path == "file");
    CHECK(client.files.at(0).locks ==
          std::vector{nfs::RangeLock{0, kToEnd, nfs::LockType::kWrite}});
    REQUIRE(rig.service().expire(client.id));
    CHECK_FALSE(rig.service().expire(client.id));
  }
  CHECK(holder.run({}).status == NFS4ERR_BADSESSION);
  CHECK(other.lock(file, opened).status == NFS4_OK);
}

TEST_CASE("Clients, opens and locks have limits, and one client gets half", "[nfs4]") {
  NfsRig rig;
  rig.put("file");
  const Data file = rig.handle_of("file");
  rig.service().set_limits({.clients = 2, .opens = 4, .locks = 6});
  Session greedy(rig.url, "greedy");
  Session other(rig.url, "other");
  CHECK(other.send({exchange_id("third")}).status == NFS4ERR_NOSPC);

  const Data opened = greedy.open(file, {.owner = "1"}).stateid();
  CHECK(greedy.open(file, {.owner = "2"}).status == NFS4_OK);
  CHECK(greedy.open(file, {.owner = "3"}).status == NFS4ERR_NOSPC);
  CHECK(greedy.lock(file, opened, {.offset = 0, .length = 1}).status == NFS4_OK);
  CHECK(greedy.lock(file, opened, {.offset = 2, .length = 1}).status == NFS4_OK);
  CHECK(greedy.lock(file, opened, {.offset = 4, .length = 1}).status == NFS4ERR_NOSPC);
  CHECK(other.lock(file, other.open(file).stateid(), {.offset = 4}).status == NFS4_OK);
  REQUIRE(greedy.close(file, opened).status == NFS4_OK);
  CHECK(greedy.open(file, {.owner = "3"}).status == NFS4_OK);
}

}  // namespace
}  // namespace rdmarpc::test::v4
