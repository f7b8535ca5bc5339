// A call that fails has changed nothing, and files that are kept open never make one fail.
#include <fcntl.h>

#include <set>

#include "tests/nfs/changes.h"
#include "tests/nfs/snapshot.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::test {
namespace {

std::vector<transport::Descriptor> take_all_descriptors_but(std::size_t spared) {
  std::vector<transport::Descriptor> taken;
  while (transport::Descriptor next{open("/", O_PATH | O_CLOEXEC)})
    taken.push_back(std::move(next));
  REQUIRE(taken.size() >= spared);
  taken.resize(taken.size() - spared);
  return taken;
}

/// UBSan needs a pipe the first time that it sees a class, so it must see them all beforehand.
void rehearse(NfsRig& rig) {
  for (const Change& change : changes_in(rig, "rehearsal")) {
    REQUIRE(status_of(rig, change) == NFS3_OK);
    status_of(rig, change);
  }
  NfsRig brief("tcp");  // When it ends, it closes a file that it holds and has written.
  brief.reopen_exports(Finding::kSearches);
  brief.put("file");
  brief.write(brief.handle_of("file"), text("data"), UNSTABLE);
}

TEST_CASE("With few descriptors, a change is either made or reported as failed", "[nfs]") {
  NfsRig rig("tcp");
  rig.reopen_exports(GENERATE(Finding::kOpensHandles, Finding::kSearches));
  rehearse(rig);
  const LowerLimit limit(RLIMIT_NOFILE, 256);
  std::set<std::uint32_t> statuses;
  for (std::size_t spared = 0; spared <= 6; ++spared) {
    const std::string place = std::to_string(spared);
    for (const Change& change : changes_in(rig, place)) {
      CAPTURE(spared, change.name);
      const Snapshot before = snapshot_of(rig.top / place);
      auto taken = take_all_descriptors_but(spared);
      const std::uint32_t status = status_of(rig, change);
      taken.clear();
      CHECK((status == NFS3_OK) == (snapshot_of(rig.top / place) != before));
      if (status != NFS3_OK) CHECK(status_of(rig, change) == NFS3_OK);
      statuses.insert(status);
    }
  }
  CHECK(statuses == std::set<std::uint32_t>{NFS3_OK, NFS3ERR_JUKEBOX});
}

TEST_CASE("Files that are kept open leave descriptors for calls and connections", "[nfs]") {
  NfsRig rig("tcp");
  std::vector<nfs::Handle> files;
  const nfs::Mount mount = rig.mount(rig.top);
  for (int i = 0; i < 300; ++i) {
    write_file(rig.top / std::to_string(i));
    files.push_back(must(mount.look_up(rig.root, std::to_string(i))).handle);
  }
  const LowerLimit limit(RLIMIT_NOFILE, 256);
  for (const nfs::Handle& file : files) rig.write(file, text("data"), UNSTABLE);
  // The daemon lets connections have half of its descriptors.
  const auto connections = take_all_descriptors_but(256 / 2);
}

TEST_CASE("Files that are kept open are flushed and closed for a call that needs their descriptors",
          "[nfs]") {
  NfsRig rig("tcp");
  rehearse(rig);
  const LowerLimit limit(RLIMIT_NOFILE, 256);
  std::vector<nfs::Handle> files;
  for (int i = 0; i < 8; ++i) {
    write_file(rig.top / std::to_string(i));
    files.push_back(rig.handle_of(std::to_string(i)));
  }
  const auto take_the_rest = [&] {
    for (const nfs::Handle& file : files) rig.write(file, text("data"), UNSTABLE);
    return take_all_descriptors_but(0);
  };
  for (const Change& change : changes_in(rig, "place")) {
    CAPTURE(change.name);
    const auto taken = take_the_rest();
    CHECK(status_of(rig, change) == NFS3_OK);
  }
  {
    const auto taken = take_the_rest();
    Call mount = rig.client->prepare({100005, 3, 1}, rig.caller);
    mount.args().string((rig.top / "place").native());
    const Reply reply = must(rig.client->call(std::move(mount)));
    CHECK(word_at(reply.results().rest(), 0) == NFS3_OK);
  }
  // A flush that fails on the way must still reach the client.
  const auto first = rig.write(files[0], text("data"), UNSTABLE);
  const FlushHook hook([](const fs::path&) { return EIO; });
  const auto taken = take_the_rest();
  const auto later = rig.write(files[0], text("data"), UNSTABLE);
  CHECK(later.results().WRITE3res_u.ok.verf != first.results().WRITE3res_u.ok.verf);
}

TEST_CASE("Attributes that are refused leave no new file, and no old one changed", "[nfs]") {
  NfsRig rig;
  rig.caller = {.uid = 1234, .gid = 1234};
  const nfs::Mount mount =
      must(nfs::Mount::open({rig.url, rig.top}, {.client = {.auth_sys = rig.caller}}));
  const nfs::Handle file = must(mount.create(rig.root, "file", 0644)).handle;
  must(mount.write(file, 0, text("data")));
  const auto setattr = [&](const Data& attributes) {
    return Change{"SETATTR", NFSPROC3_SETATTR, opaque(Data(file)) + attributes + words({0})};
  };
  const Data entry = opaque(Data(rig.root)) + opaque(text("new"));
  const Data bad_time = words({0, 0, 0, 0, 0, SET_TO_CLIENT_TIME, 1, 1'000'000'000});
  const Data beyond_any_file = words({0, 0, 0, 1, UINT32_MAX, 0, 0, 0});
  const Data beyond_the_limit = words({1, 0600, 0, 0, 1, 1, 0, 0, SET_TO_CLIENT_TIME, 1, 0});
  const Data emptied_and_given_away = words({0, 1, 4321, 0, 1, 0, 0, 0, 0});
  const std::vector<std::pair<Change, std::uint32_t>> refused{
      {{"MKDIR", NFSPROC3_MKDIR, entry + bad_time}, NFS3ERR_INVAL},
      {{"SYMLINK", NFSPROC3_SYMLINK, entry + bad_time + opaque(text("x"))}, NFS3ERR_INVAL},
      {{"MKNOD", NFSPROC3_MKNOD, entry + words({NF3FIFO}) + bad_time}, NFS3ERR_INVAL},
      {{"CREATE", NFSPROC3_CREATE, entry + words({GUARDED}) + beyond_any_file}, NFS3ERR_FBIG},
      {{"CREATE", NFSPROC3_CREATE, entry + words({GUARDED}) + beyond_the_limit}, NFS3ERR_FBIG},
      {setattr(beyond_the_limit), NFS3ERR_FBIG},
      {setattr(emptied_and_given_away), NFS3ERR_PERM}};

  const LowerLimit limit(RLIMIT_FSIZE, 1 << 30);  // The workers block SIGXFSZ.
  for (const auto& [change, expected] : refused) {
    CAPTURE(change.name, change.args);
    const Snapshot before = snapshot_of(rig.top);
    CHECK(status_of(rig, change) == expected);
    CHECK(snapshot_of(rig.top) == before);
    fs::remove(rig.top / "new");
  }
  // What a new size disturbs is still as it was asked for.
  const nfs::Time time(std::chrono::seconds(1000));
  must(mount.set_attributes(file, {.mode = 04755, .size = 2, .modified = time}));
  const nfs::Attributes after = must(mount.stat(file));
  CHECK((after.mode == 04755 && after.size == 2 && after.modified == time));
}

}  // namespace
}  // namespace rdmarpc::test
