// Opens, share reservations and locks; and how they end, or outlast a restart.
#include <fcntl.h>

#include <future>

#include "nfs/server/v4/state/ranges.h"
#include "tests/nfs/v4/client.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::test::v4 {
namespace {

/// As another process would have the file open.
class LocalLocker {
 public:
  explicit LocalLocker(const fs::path& path) : file_(::open(path.c_str(), O_RDWR | O_CLOEXEC)) {}
  [[nodiscard]] bool set(short type, off_t start, off_t length) const {
    struct flock range{type, SEEK_SET, start, length, 0};
    return fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
  }

 private:
  transport::Descriptor file_;
};

struct LockRig : NfsRig {
  explicit LockRig(std::chrono::seconds lease = std::chrono::seconds(90),
                   const std::string& scheme = "iwarp")
      : NfsRig(scheme, [&](NfsRig& it) { it.config.lease = lease; }) {
    put("file");
    file = handle_of("file");
  }
  [[nodiscard]] fs::path record() const { return fs::path(config.state_dir) / "nfs4-clients"; }

  Data file;
};

TEST_CASE("An owner's ranges are split and joined as if each byte had its own lock", "[nfs4]") {
  using nfs::LockType;
  std::mt19937 random(1);  // NOLINT(*-msc*)
  const std::uint64_t base = GENERATE(std::uint64_t{0}, kToEnd - 15);
  std::array<LockType, 16> bytes{};
  nfs::v4::Ranges ranges;
  for (int round = 0; round < 300; ++round) {
    const std::size_t first = random() % 16;
    const std::size_t last = first + random() % (16 - first);
    const auto type = static_cast<LockType>(random() % 3);
    std::fill_n(&bytes.at(first), last - first + 1, type);
    ranges = ranges.with({base + first, base + last, type});
    std::vector<nfs::RangeLock> expected;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      if (bytes.at(i) == LockType::kNone) continue;
      if (i == 0 || bytes.at(i - 1) != bytes.at(i)) expected.push_back({base + i, 0, bytes.at(i)});
      expected.back().last = base + i;
    }
    REQUIRE(ranges.all() == expected);
  }
}

TEST_CASE("Share reservations and stateids bind reading and writing", "[nfs4]") {
  const LockRig rig;
  Session one(rig.url, "one");
  Session two(rig.url, "two");
  const Data reading = one.open(rig.file, {OPEN4_SHARE_READ, OPEN4_SHARE_WRITE}).stateid();
  CHECK(one.write(rig.file, reading, noise(1)).status == NFS4ERR_OPENMODE);
  CHECK(one.lock(rig.file, reading).status == NFS4ERR_OPENMODE);
  CHECK(two.open(rig.file).status == NFS4ERR_SHARE_DENIED);
  CHECK(two.write(rig.file, anonymous(), noise(1)).status == NFS4ERR_LOCKED);
  CHECK(two.write(rig.file, reading, noise(1)).status == NFS4ERR_BAD_STATEID);
  CHECK(rig.get("file").empty());

  const Data later = one.open(rig.file, {OPEN4_SHARE_READ}).stateid();
  CHECK(one.close(rig.file, reading).status == NFS4ERR_OLD_STATEID);
  CHECK(one.close(rig.file, later).status == NFS4_OK);
  CHECK(two.write(rig.file, two.open(rig.file).stateid(), noise(1)).status == NFS4_OK);
}

TEST_CASE("An open for writing may read, unless another denies that", "[nfs4]") {
  const LockRig rig;
  Session one(rig.url, "one");
  const Data read =
      words({OP_READ}) + one.open(rig.file, {OPEN4_SHARE_WRITE}).stateid() + words({0, 0, 1});
  CHECK(one.on(rig.file, read).status == NFS4_OK);
  REQUIRE(one.open(rig.file, {OPEN4_SHARE_WRITE, OPEN4_SHARE_READ, "other"}).status == NFS4_OK);
  CHECK(one.on(rig.file, read).status == NFS4ERR_LOCKED);
}

TEST_CASE("Locks last until each open that they were taken through is closed", "[nfs4]") {
  const LockRig rig;
  Session one(rig.url, "one");
  const std::array opens{one.open(rig.file, {.owner = "a"}).stateid(),
                         one.open(rig.file, {.owner = "b"}).stateid()};
  for (const std::uint64_t index : {0, 1})
    REQUIRE(one.lock(rig.file, opens.at(index), {WRITE_LT, index, 1}).status == NFS4_OK);
  const LocalLocker local(rig.top / "file");
  const int first = GENERATE(0, 1);
  REQUIRE(one.close(rig.file, opens.at(first)).status == NFS4_OK);
  CHECK_FALSE(local.set(F_RDLCK, 1 - first, 1));
  REQUIRE(one.close(rig.file, opens.at(1 - first)).status == NFS4_OK);
  CHECK(local.set(F_WRLCK, 0, 0));
}

TEST_CASE("A lock owner may write if any open that it has locked through may", "[nfs4]") {
  const LockRig rig;
  Session one(rig.url, "one");
  const Data reading = one.open(rig.file, {.access = OPEN4_SHARE_READ, .owner = "a"}).stateid();
  const Data writing = one.open(rig.file, {.owner = "b"}).stateid();
  const Data first = one.lock(rig.file, reading, {READ_LT, 0, 1}).stateid();
  CHECK(one.write(rig.file, first, noise(3)).status == NFS4ERR_OPENMODE);
  const Data second = one.lock(rig.file, writing, {WRITE_LT, 1, 1}).stateid();
  CHECK(one.write(rig.file, second, noise(3)).status == NFS4_OK);
  const Data by_stateid = words({OP_LOCK, WRITE_LT, 0}) + hyper(2) + hyper(1) + words({0}) + second;
  CHECK(one.on(rig.file, by_stateid + words({0})).status == NFS4_OK);
}

TEST_CASE("Clients and a local process exclude each other, and a waiter is called", "[nfs4]") {
  const LockRig rig(std::chrono::seconds(90), GENERATE("iwarp", "tcp"));
  Session one(rig.url, "one");
  Session two(rig.url, "two");
  const LocalLocker local(rig.top / "file");
  const Data opened = two.open(rig.file).stateid();
  const Data locked =
      one.lock(rig.file, one.open(rig.file).stateid(), {WRITE_LT, 10, 10}).stateid();
  CHECK_FALSE(local.set(F_RDLCK, 19, 1));
  REQUIRE(local.set(F_WRLCK, 20, 5));

  const Data notice = opaque(rig.file) + two.client_id + name("locker");
  const Answer denied = two.lock(rig.file, opened, {READW_LT, 15, 1});
  CHECK(denied.status == NFS4ERR_DENIED);
  CHECK(denied.rest == hyper(10) + hyper(10) + words({WRITE_LT}) + one.client_id + name("locker"));
  REQUIRE(one.unlock(rig.file, locked, 15, 1).status == NFS4_OK);
  CHECK(two.next_notice() == notice);
  CHECK(two.lock(rig.file, opened, {READ_LT, 15, 1}).status == NFS4_OK);
  CHECK(two.lock(rig.file, opened, {READ_LT, 16, 1}).status == NFS4ERR_DENIED);

  // The way back is lost, the client hears of that, and the callback waits for a new one.
  const Answer locally = two.lock(rig.file, opened, {WRITEW_LT, 24, kToEnd});
  CHECK(locally.rest.part(0, 20) == hyper(20) + hyper(5) + words({WRITE_LT}));
  two.reconnect(rig.url);
  CHECK(comes_true([&] {
    return two.run({}).status == NFS4_OK && (two.flags & SEQ4_STATUS_CB_PATH_DOWN) != 0;
  }));
  REQUIRE(two.lock(rig.file, opened, {WRITEW_LT, 24, kToEnd}).status == NFS4ERR_DENIED);
  REQUIRE(local.set(F_UNLCK, 0, 0));
  REQUIRE(two.send({words({OP_BIND_CONN_TO_SESSION}) + two.id + words({CDFC4_BACK_OR_BOTH, 0})})
              .status == NFS4_OK);
  CHECK(two.next_notice() == notice);
  CHECK(two.lock(rig.file, opened, {WRITE_LT, 24, kToEnd}).status == NFS4_OK);

  REQUIRE(two.close(rig.file, opened).status == NFS4_OK);
  CHECK(local.set(F_WRLCK, 20, 0));
}

TEST_CASE("A silent client loses its locks, and its opens only when they are needed", "[nfs4]") {
  const LockRig rig(std::chrono::seconds(2));
  Session silent(rig.url, "silent");
  const Data opened = silent.open(rig.file, {.deny = OPEN4_SHARE_WRITE}).stateid();
  const Data locked = silent.lock(rig.file, opened).stateid();
  const LocalLocker local(rig.top / "file");
  REQUIRE(comes_true([&] { return local.set(F_WRLCK, 0, 0); }));
  if (GENERATE(true, false)) {
    CHECK(silent.write(rig.file, locked, noise(1)).status == NFS4ERR_EXPIRED);
    CHECK((silent.flags & SEQ4_STATUS_EXPIRED_SOME_STATE_REVOKED) != 0);
    CHECK(silent.run({words({OP_FREE_STATEID}) + locked}).status == NFS4_OK);
    CHECK(silent.write(rig.file, opened, noise(1)).status == NFS4_OK);
    CHECK(silent.flags == 0);
  } else {
    CHECK(Session(rig.url, "other").open(rig.file).status == NFS4_OK);
    CHECK(silent.run({}).status == NFS4ERR_BADSESSION);
  }
}

TEST_CASE("A silent client keeps no lock owner, and may reclaim once it is back", "[nfs4]") {
  LockRig rig(std::chrono::seconds(2));
  Session silent(rig.url, "silent");
  const Data opened = silent.open(rig.file).stateid();
  const Data recorded = read_file(rig.record());
  const bool has_owner = GENERATE(false, true);
  const Data unlocked =
      has_owner ? silent.unlock(rig.file, silent.lock(rig.file, opened).stateid()).stateid()
                : Data();
  REQUIRE(comes_true([&] {
    return !rig.service().state().clients.at(0).has_lease && read_file(rig.record()) != recorded;
  }));
  if (has_owner) {
    CHECK(silent.unlock(rig.file, unlocked).status == NFS4ERR_EXPIRED);
    CHECK(silent.run({words({OP_FREE_STATEID}) + unlocked}).status == NFS4_OK);
  }
  CHECK(comes_true(
      [&] { return silent.run({}).status == NFS4_OK && read_file(rig.record()) == recorded; }));
}

TEST_CASE("A stuck record holds up only the client that it is to gain", "[nfs4]") {
  const LockRig rig;
  Session known(rig.url, "known");
  Session newcomer(rig.url, "newcomer");
  const Data opened = known.open(rig.file).stateid();
  std::promise<void> release;
  std::atomic<bool> is_stuck = false;
  const FlushHook hook([&, released = release.get_future().share()](const fs::path&) {
    is_stuck = true;
    released.wait();
    return 0;
  });
  std::future<Answer> first_open =
      std::async(std::launch::async, [&] { return newcomer.open(rig.file); });
  CHECK(comes_true([&] { return is_stuck.load(); }));
  CHECK_NOTHROW(known.lock(rig.file, opened).value());
  CHECK(first_open.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);
  release.set_value();
  CHECK(first_open.get().status == NFS4_OK);
}

TEST_CASE("Two services with one state directory keep to their own records", "[nfs4]") {
  LockRig rig;
  const auto awaited_by_second = [&] {
    Server server;
    const nfs::Service second(server, nfs::HandleKey::load(rig.config.state_dir), {},
                              {.state_directory = rig.config.state_dir, .instance = "second"});
    second.set_listeners({});
    return second.state().awaited_clients;
  };
  REQUIRE(Session(rig.url, "holder").open(rig.file).status == NFS4_OK);
  CHECK(awaited_by_second() == 0);
  rig.stop();
  CHECK(awaited_by_second() == 0);
  rig.restart();
  CHECK(rig.service().state().awaited_clients == 1);
}

TEST_CASE("A service that is started twice, and fails, leaves the record in force", "[nfs4]") {
  LockRig rig;
  REQUIRE(Session(rig.url, "holder").open(rig.file).status == NFS4_OK);
  rig.stop();
  const auto start = [&](Server& server) {
    return nfs::Service(server, nfs::HandleKey::load(rig.config.state_dir), {},
                        {.state_directory = rig.config.state_dir, .instance = "same"});
  };
  {
    Server running;
    Server failing;
    const nfs::Service first = start(running);
    CHECK(start(failing).state().awaited_clients == 0);
  }
  Server restarted;
  CHECK(start(restarted).state().awaited_clients == 1);
}

TEST_CASE("The grace period waits for a late disk or device", "[nfs4]") {
  LockRig rig(std::chrono::seconds(2));
  const auto awaited = [&] { return rig.service().state().awaited_clients; };
  const auto pass_two_leases = [] { std::this_thread::sleep_for(std::chrono::milliseconds(4500)); };
  REQUIRE(Session(rig.url, "holder").open(rig.file).status == NFS4_OK);

  SECTION("The only disk") {
    rig.config.storage[rig.top].mount_point = rig.top;
    rig.restart();
    pass_two_leases();
    CHECK(awaited() == 1);
    rig.config.storage.clear();
    rig.reload();
  }
  SECTION("Both devices, of which one never comes") {
    std::vector<ListenerStatus> listeners{{"rdma://one", false}, {"rdma://two", false}};
    rig.restart();
    rig.service().set_listeners(listeners);
    pass_two_leases();
    CHECK(awaited() == 1);
    listeners.front().has_device = true;
    rig.service().set_listeners(listeners);
  }
  CHECK(comes_true([&] { return awaited() == 0; }));
}

TEST_CASE("After a restart, only earlier clients may lock until all have reclaimed", "[nfs4]") {
  LockRig rig;
  Session before(rig.url, "holder");
  REQUIRE(before.lock(rig.file, before.open(rig.file).stateid()).status == NFS4_OK);
  // What the disk has at this moment is what a crash would leave.
  const Data crashed = read_file(rig.record());
  rig.stop();
  write_file(rig.record(), crashed);
  const LocalLocker local(rig.top / "file");
  const bool is_taken_meanwhile = GENERATE(false, true);
  if (is_taken_meanwhile) REQUIRE(local.set(F_RDLCK, 5, 1));
  rig.restart();

  Session newcomer(rig.url, "newcomer", {.completes_reclaim = false});
  CHECK(newcomer.open(rig.file, {.reclaims = true}).status == NFS4ERR_NO_GRACE);
  REQUIRE(newcomer.run({words({OP_RECLAIM_COMPLETE, 0})}).status == NFS4_OK);
  CHECK(newcomer.open(rig.file).status == NFS4ERR_GRACE);
  CHECK(newcomer.write(rig.file, anonymous(), noise(1)).status == NFS4ERR_GRACE);
  CHECK(rig.service().state().awaited_clients == 1);

  before.reconnect(rig.url);
  CHECK(before.run({}).status == NFS4ERR_BADSESSION);
  Session holder(rig.url, "holder", {.completes_reclaim = false});
  const Data reopened = holder.open(rig.file, {.reclaims = true}).stateid();
  CHECK(holder.lock(rig.file, reopened, {.reclaims = true}).status ==
        (is_taken_meanwhile ? NFS4ERR_RECLAIM_CONFLICT : NFS4_OK));
  REQUIRE(holder.run({words({OP_RECLAIM_COMPLETE, 0})}).status == NFS4_OK);
  CHECK(newcomer.lock(rig.file, newcomer.open(rig.file).stateid()).status == NFS4ERR_DENIED);
}

TEST_CASE("A client that misses a grace period cannot reclaim in the next", "[nfs4]") {
  LockRig rig(std::chrono::seconds(2));
  REQUIRE(Session(rig.url, "absent").open(rig.file).status == NFS4_OK);
  rig.restart();
  Session other(rig.url, "other");
  REQUIRE(comes_true([&] { return other.open(rig.file).status == NFS4_OK; }));
  rig.restart();
  Session absent(rig.url, "absent", {.completes_reclaim = false});
  CHECK(absent.open(rig.file, {.reclaims = true}).status == NFS4ERR_NO_GRACE);
}

TEST_CASE("There is no grace period for a client that had nothing open", "[nfs4]") {
  LockRig rig;
  Session idle(rig.url, "idle");
  REQUIRE(idle.close(rig.file, idle.open(rig.file).stateid()).status == NFS4_OK);
  rig.restart();
  CHECK(Session(rig.url, "other").open(rig.file).status == NFS4_OK);
}

TEST_CASE("The record of clients keeps its format, and damage is named", "[nfs4]") {
  LockRig rig;
  REQUIRE(Session(rig.url, "holder").open(rig.file).status == NFS4_OK);
  rig.stop();
  // The digests are from Python's hashlib.
  const Data stored = text("rdmarpc clients") +
                      hex("01 0000005a fe8a45d5b59462092ab7b2ee48078d7d") +
                      hex("5ab66606f943586d445602fe1621ff5a");
  REQUIRE(read_file(rig.record()) == stored);

  Data flipped = stored;
  flipped.at(25) ^= std::byte{1};
  Data newer = stored;
  newer.at(15) = std::byte{2};
  for (const Data& damaged : {Data(), stored.part(0, 36), flipped, newer}) {
    write_file(rig.record(), damaged);
    CHECK_THROWS_WITH(rig.restart(),
                      Catch::Matchers::StartsWith('"' + rig.record().native() + "\" is damaged"));
    CHECK(read_file(rig.record()) == damaged);
  }
}

}  // namespace
}  // namespace rdmarpc::test::v4
