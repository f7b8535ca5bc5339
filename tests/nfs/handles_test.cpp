// File handles, and the edges of an export. programs/nfs_ordinary_user.sh runs all [nfs] tests
// again without privileges, where the daemon finds files through its index.
#include <sys/inotify.h>

#include <future>
#include <set>

#include "nfs/fs/posix/name_index.h"
#include "nfs/server/exports/handle.h"
#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

TEST_CASE("Handles survive renames and a restart, and a replaced file is stale", "[nfs]") {
  NfsRig rig;
  fs::create_directories(rig.top / "a/b");
  for (const char* name : {"a/b/moved", "replaced", "linked"})
    write_file(rig.top / name, text(name));
  const nfs::Handle moved = rig.handle_of("a/b/moved");
  const nfs::Handle replaced = rig.handle_of("replaced");
  const nfs::Handle linked = rig.handle_of("linked");
  const std::uint64_t verifier = [&] {
    const auto reply = rig.write(linked, text("L"), UNSTABLE);
    return reply.results().WRITE3res_u.ok.verf;
  }();

  must(rig.mount(rig.top).rename(rig.root, "a", rig.root, "c"));
  CHECK(rig.getattr(moved) == NFS3_OK);
  fs::rename(rig.top / "c/b", rig.top / "d");
  fs::remove(rig.top / "replaced");
  write_file(rig.top / "replaced");  // Usually with the same inode number.
  fs::create_hard_link(rig.top / "linked", rig.top / "d/other");
  fs::remove(rig.top / "linked");

  for (const bool restarted : {false, true}) {
    CAPTURE(restarted);
    if (restarted) rig.restart();
    Data content(9);
    CHECK(must(rig.mount(rig.top).read(moved, 0, content)) == 9);
    CHECK(content == text("a/b/moved"));
    CHECK(rig.getattr(replaced) == NFS3ERR_STALE);
    CHECK(rig.getattr(linked) == NFS3_OK);
    CHECK(rig.handle_of("d/moved") == moved);
    const auto reply = rig.write(linked, text("L"), UNSTABLE);
    CHECK((reply.results().WRITE3res_u.ok.verf != verifier) == restarted);
  }
}

TEST_CASE("A handle with any bit changed, or of any other length, opens nothing", "[nfs]") {
  NfsRig rig;
  for (std::size_t bit = 0; bit < 8 * rig.root.size(); ++bit) {
    nfs::Handle forged = rig.root;
    forged[bit / 8] ^= std::byte{1} << bit % 8;
    REQUIRE(rig.getattr(forged) == (bit < 8 ? NFS3ERR_BADHANDLE : NFS3ERR_STALE));
  }
  for (std::size_t size = 0; size <= NFS3_FHSIZE; ++size) {
    nfs::Handle forged = rig.root;
    forged.resize(size);
    REQUIRE((rig.getattr(forged) == NFS3_OK) == (size == rig.root.size()));
  }
  rig.config.state_dir += "-another";
  rig.restart();
  CHECK(rig.getattr(rig.root) == NFS3ERR_STALE);
}

// The expected bytes were computed without libsodium.
TEST_CASE("Version 1 of the state file and of handles stays as it is", "[nfs]") {
  const TemporaryDirectory directory;
  write_file(directory.path / "handle-key", text("rdmarpc handle") + hex("0001") +
                                                Data(32, std::byte{7}) +
                                                hex("672f7009113c1e59f196cfdc2783b01c"));
  nfs::FileId id{.number = 2, .kind = 1, .subkind = 1};
  id.set_detail(hex("0304"));
  const nfs::server::HandleCodec codec(nfs::HandleKey::load(directory.path), "/srv", id);
  const nfs::server::SignedHandle handle = codec.encode(id);
  CHECK(Data(handle.begin(), handle.end()) ==
        hex("01010001395b97f900000000000000020304f5869839f8658e2a25c72191c46b6a7d"));
}

TEST_CASE("A damaged state file is an error, and is left as it is", "[nfs]") {
  const TemporaryDirectory directory;
  const fs::path file = directory.path / "new/state/handle-key";
  nfs::HandleKey::load(file.parent_path());
  CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  const Data good = read_file(file);
  std::vector<Data> damaged{{}, good.part(0, 63), good + text("\n")};
  for (std::size_t i = 0; i < good.size(); ++i) damaged.emplace_back(good)[i] ^= std::byte{2};
  for (const Data& content : damaged) {
    write_file(file, content);
    REQUIRE_THROWS_WITH(nfs::HandleKey::load(file.parent_path()), ContainsSubstring("damaged"));
    REQUIRE(read_file(file) == content);
  }
}

TEST_CASE("No link, name or '..' leads out of an export", "[nfs]") {
  NfsRig rig("iwarp", [](NfsRig& it) { it.config.state_dir = it.top / "state"; });
  write_file(rig.base.path / "secret", text("secret"));
  fs::create_directory_symlink(rig.base.path, rig.top / "out");
  fs::create_symlink("../secret", rig.top / "link");
  const nfs::Mount mount = rig.mount(rig.top);
  const nfs::Handle link = rig.handle_of("link");
  const fs::perms before = fs::status(rig.base.path / "secret").permissions();

  CHECK(must(mount.look_up(rig.root, "..")).handle == rig.root);
  CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.handle_of("out"), "secret"))) == NFS3ERR_NOTDIR);
  CHECK(status(rig.nfs().nfsproc3_read({AsOpaque{link}, 0, 0}, {})) == NFS3ERR_INVAL);
  CHECK(error_of(mount.write(link, 0, text("x"))).code == std::errc::invalid_argument);
  CHECK(error_of(mount.set_attributes(link, {.size = 0})).code == std::errc::invalid_argument);
  CHECK(error_of(mount.create(rig.root, "link", 0, nfs::IfExists::kTruncate)).code ==
        std::errc::file_exists);
  must(mount.set_attributes(link, {.mode = 0, .modified = nfs::Time()}));
  CHECK(status(rig.nfs().nfsproc3_link({AsOpaque{link}, at(rig.root, "twin")})) == NFS3_OK);
  CHECK(fs::is_symlink(rig.top / "twin"));

  using namespace std::string_view_literals;
  for (const std::string_view name :
       {"../secret"sv, "out/secret"sv, "/"sv, ""sv, "link\0x"sv, "state"sv}) {
    CAPTURE(name);
    CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.root, name))) == NFS3ERR_ACCES);
    CHECK(status(rig.nfs().nfsproc3_remove(at(rig.root, name))) == NFS3ERR_ACCES);
    CHECK(status(rig.nfs().nfsproc3_rename({at(rig.root, name), at(rig.root, "x")})) ==
          NFS3ERR_ACCES);
    CHECK(status(rig.nfs().nfsproc3_rename({at(rig.root, "twin"), at(rig.root, name)})) ==
          NFS3ERR_ACCES);
    CHECK(status(rig.nfs().nfsproc3_mkdir({at(rig.root, name), {}})) ==
          (name == "state" ? NFS3ERR_EXIST : NFS3ERR_ACCES));
  }
  CHECK(status(rig.nfs().nfsproc3_rename({at(rig.root, ".."), at(rig.root, "x")})) ==
        NFS3ERR_INVAL);
  for (const char* path : {"..", "out", "state", "../export-2"}) {
    CAPTURE(path);
    Call call = rig.client->prepare({100005, 3, 1}, rig.caller);
    call.args().string((rig.top / path).native());
    const Reply reply = must(rig.client->call(std::move(call)));
    CHECK(reply.results().u32() == NFS3ERR_ACCES);
  }
  CHECK(read_file(rig.base.path / "secret") == text("secret"));
  CHECK(fs::status(rig.base.path / "secret").permissions() == before);
}

/// What READDIR gives, which must be what READDIRPLUS gives.
std::set<std::string> listed_names(NfsRig& rig, const nfs::Handle& directory) {
  std::set<std::string> names;
  const auto reply = must(rig.nfs().nfsproc3_readdir({AsOpaque{directory}, 0, 0, 4096}).wait());
  REQUIRE(reply.results().status == NFS3_OK);
  for (const entry3* entry = reply.results().READDIR3res_u.ok.entries; entry != nullptr;
       entry = entry->nextentry) {
    names.emplace(entry->name.filename3_val, entry->name.filename3_len);
  }
  std::set<std::string> plus{".", ".."};
  must(rig.mount(rig.top).list(directory,
                               [&](const nfs::Entry& entry) { plus.insert(entry.name); }));
  CHECK(plus == names);
  return names;
}

TEST_CASE("The state directory and its key are not listed, whatever their names", "[nfs]") {
  NfsRig rig("iwarp", [](NfsRig& it) { it.config.state_dir = it.top / "state"; });
  fs::create_directories(rig.top / "other/state");
  fs::create_hard_link(rig.top / "state/handle-key", rig.top / "backup");
  CHECK(listed_names(rig, rig.root) == std::set<std::string>{".", "..", "other"});
  CHECK(listed_names(rig, rig.handle_of("other")) == std::set<std::string>{".", "..", "state"});
  CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.root, "backup"))) == NFS3ERR_ACCES);
  fs::rename(rig.top / "state", rig.top / "renamed");
  CHECK(listed_names(rig, rig.root) == std::set<std::string>{".", "..", "other"});
}

TEST_CASE("No call moves what leads to the state directory", "[nfs]") {
  NfsRig rig("iwarp", [](NfsRig& it) {
    fs::create_directories(it.top / "home/user");
    fs::create_directory_symlink("home/user", it.top / "second");
    fs::create_directory_symlink("second", it.top / "first");
    it.config.state_dir = it.top / "first/state";
  });
  fs::create_directory_symlink("elsewhere", rig.top / "mine");
  const auto rename = [&](std::string_view from, std::string_view to) {
    return status(rig.nfs().nfsproc3_rename({at(rig.root, from), at(rig.root, to)}));
  };
  for (const char* name : {"home", "first", "second"}) {
    CAPTURE(name);
    CHECK(rename(name, "moved") == NFS3ERR_ACCES);
    CHECK(rename("mine", name) == NFS3ERR_ACCES);
    CHECK(status(rig.nfs().nfsproc3_remove(at(rig.root, name))) == NFS3ERR_ACCES);
  }
  CHECK(rename("mine", "moved") == NFS3_OK);
  rig.restart();
  CHECK(rig.getattr(rig.root) == NFS3_OK);
}

TEST_CASE("A handle from before its directory held the state is stale", "[nfs]") {
  NfsRig rig;
  fs::create_directory(rig.top / "state");
  const nfs::Handle directory = rig.handle_of("state");
  fs::rename(rig.base.path / "state/handle-key", rig.top / "state/handle-key");
  rig.config.state_dir = rig.top / "state";
  rig.restart();
  CHECK(rig.getattr(rig.root) == NFS3_OK);
  CHECK(status(rig.nfs().nfsproc3_lookup(at(directory, "handle-key"))) == NFS3ERR_STALE);
}

TEST_CASE("What a local user moves out of an export goes stale", "[nfs]") {
  NfsRig rig;
  fs::create_directories(rig.top / "a/b");
  write_file(rig.top / "a/b/file");
  const std::array handles{rig.handle_of("a"), rig.handle_of("a/b"), rig.handle_of("a/b/file")};
  fs::rename(rig.top / "a", rig.base.path / "export-2");
  for (const nfs::Handle& handle : handles) CHECK(rig.getattr(handle) == NFS3ERR_STALE);
  CHECK(status(rig.nfs().nfsproc3_lookup(at(handles[0], ".."))) == NFS3ERR_STALE);
}

TEST_CASE("A path that was remembered never leads a handle to another file, or out", "[nfs]") {
  NfsRig rig;
  fs::create_directories(rig.top / "a");
  write_file(rig.top / "a/file", text("old"));
  write_file(rig.top / "other");
  const nfs::Handle file = rig.handle_of("a/file");
  const nfs::Mount mount = rig.mount(rig.top);
  fs::rename(rig.top / "a/file", rig.top / "a/moved");
  fs::rename(rig.top / "other", rig.top / "a/file");
  CHECK(must(mount.stat(file)).size == 3);
  fs::rename(rig.top / "a", rig.base.path / "outside");
  fs::create_directory_symlink("../outside", rig.top / "a");
  CHECK(rig.getattr(file) == NFS3ERR_STALE);
}

TEST_CASE("A handle works while its directory is renamed again and again", "[nfs]") {
  NfsRig rig;
  for (const char* path : {"p/d", "q"}) fs::create_directories(rig.top / path);
  write_file(rig.top / "p/d/f");
  const nfs::Handle file = rig.handle_of("p/d/f");
  for (int i = 0; i < 40; ++i) {
    fs::rename(rig.top / (i % 2 == 0 ? "p/d" : "q/d"), rig.top / (i % 2 == 0 ? "q/d" : "p/d"));
    REQUIRE(rig.getattr(file) == NFS3_OK);
  }
  const std::array parents{rig.handle_of("p"), rig.handle_of("q")};
  rig.reopen_exports(GENERATE(Finding::kOpensHandles, Finding::kSearches));
  auto renames = std::async(std::launch::async, [&, mount = rig.mount(rig.top)] {
    for (std::size_t i = 0; i < 200; ++i)
      mount.rename(parents.at(i % 2), "d", parents.at(1 - i % 2), "d").value();
  });
  do {
    REQUIRE(rig.getattr(file) == NFS3_OK);
  } while (renames.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  renames.get();
}

TEST_CASE("A search forgets nothing below a directory that it cannot list", "[nfs]") {
  NfsRig rig;
  rig.reopen_exports(Finding::kSearches);
  fs::create_directory(rig.top / "box");
  for (const char* name : {"box/file", "gone"}) write_file(rig.top / name);
  fs::permissions(rig.top / "box", fs::perms(0111));
  const nfs::Handle file = rig.handle_of("box/file");
  const nfs::Handle gone = rig.handle_of("gone");
  fs::remove(rig.top / "gone");
  usleep(50'000);  // So that the search sees no recent change.
  CHECK(rig.getattr(gone) == NFS3ERR_STALE);
  CHECK(rig.getattr(file) == NFS3_OK);
  fs::permissions(rig.top / "box", fs::perms(0755));
}

TEST_CASE("A file in use is followed without a search, whatever happens to its names", "[nfs]") {
  NfsRig rig;
  rig.reopen_exports(Finding::kSearches);
  fs::create_directory(rig.top / "box");
  for (const char* name : {"box/linked", "box/moved", "box/removed"}) write_file(rig.top / name);
  const nfs::Handle box = rig.handle_of("box");
  const nfs::Handle linked = rig.handle_of("box/linked");
  const nfs::Handle moved = rig.handle_of("box/moved");
  const nfs::Handle removed = rig.handle_of("box/removed");
  const transport::Descriptor readings(inotify_init1(IN_NONBLOCK));
  REQUIRE(inotify_add_watch(readings.get(), rig.top.c_str(), IN_ACCESS) >= 0);

  CHECK(status(rig.nfs().nfsproc3_link({AsOpaque{linked}, at(box, "twin")})) == NFS3_OK);
  CHECK(status(rig.nfs().nfsproc3_remove(at(box, "twin"))) == NFS3_OK);
  CHECK(rig.getattr(linked) == NFS3_OK);
  fs::rename(rig.top / "box/moved", rig.top / "elsewhere");
  CHECK(rig.getattr(moved) == NFS3_OK);
  fs::remove(rig.top / "box/removed");
  CHECK(rig.getattr(removed) == NFS3ERR_STALE);
  std::array<char, 4096> events{};
  CHECK(read(readings.get(), events.data(), events.size()) < 0);

  rig.reopen_exports(Finding::kSearches);  // A search would have shown.
  CHECK(rig.getattr(removed) == NFS3ERR_STALE);
  CHECK(read(readings.get(), events.data(), events.size()) > 0);
}

TEST_CASE("The index finds a directory at any depth", "[nfs]") {
  using nfs::posix::Node;
  const TemporaryDirectory directory;
  const Node root(nfs::posix::Descriptor(open(directory.path.c_str(), O_PATH)));
  nfs::posix::NameIndex index(root, {[](const Node&) { return true; }});
  Node deepest(root.try_open(O_PATH));
  for (int depth = 0; depth < 10'001; ++depth) {
    ensure(mkdirat(deepest.fd(), "d", 0700) == 0);
    Node inner(deepest.try_descend("d"));
    index.remember(deepest, "d", inner);
    deepest = std::move(inner);
  }
  CHECK(must(index.find_without_search(deepest.inode())).same_as(deepest));
  while (!deepest.same_as(root)) {
    deepest = Node(nfs::posix::Descriptor(openat(deepest.fd(), "..", O_PATH)));
    ensure(unlinkat(deepest.fd(), "d", AT_REMOVEDIR) == 0);
  }
}

TEST_CASE("An export whose directory has been replaced cannot be mounted", "[nfs]") {
  const NfsRig rig;
  fs::rename(rig.top, rig.base.path / "old");
  fs::create_directory(rig.top);
  CHECK(error_of(nfs::Mount::open({rig.url, rig.top})).code ==
        std::errc::no_such_file_or_directory);
}

TEST_CASE("Files deeper than PATH_MAX are found again after a restart", "[nfs]") {
  NfsRig rig;
  const std::string name(250, 'd');
  std::vector<nfs::Handle> levels{rig.root};
  for (int depth = 0; depth < 20; ++depth) {
    levels.push_back(must(rig.mount(rig.top).make_directory(levels.back(), name)).handle);
  }
  const nfs::Handle file = must(rig.mount(rig.top).create(levels.back(), "file")).handle;
  rig.restart();
  const nfs::Mount mount = rig.mount(rig.top);
  CHECK(rig.getattr(file) == NFS3_OK);
  must(mount.remove(levels.back(), "file"));
  for (levels.pop_back(); !levels.empty(); levels.pop_back())
    must(mount.remove_directory(levels.back(), name));
}

TEST_CASE("One search serves every miss, and a full index still finds its files", "[nfs]") {
  const TemporaryDirectory directory;
  std::vector<std::uint64_t> inodes;
  for (int i = 0; i < 100; ++i) {
    const fs::path path = directory.path / std::to_string(i % 7) / std::to_string(i);
    fs::create_directory(path.parent_path());
    write_file(path);
    struct stat made{};
    REQUIRE(stat(path.c_str(), &made) == 0);
    inodes.push_back(made.st_ino);
  }
  const nfs::posix::Node root(nfs::posix::Descriptor(open(directory.path.c_str(), O_PATH)));
  const std::size_t most = GENERATE(3, 1000);
  nfs::posix::NameIndex index(
      root, {[](const nfs::posix::Node&) { return true; }, GENERATE(false, true), most});
  for (const std::uint64_t inode : inodes) REQUIRE(must(index.find(inode)).inode() == inode);
  CHECK(index.searches() == 1);
  usleep(50'000);  // So that a search sees no recent change.
  CHECK_FALSE(index.find(1));
  const std::uint64_t searches = index.searches();
  for (std::uint64_t gone = 1; gone <= (most > inodes.size() ? 9 : 1); ++gone)
    CHECK_FALSE(index.find(gone));
  CHECK(index.searches() == searches);
}

TEST_CASE("An export's rules are checked on every call, with handles from before", "[nfs]") {
  NfsRig rig("tcp");
  write_file(rig.top / "file", text("data"));
  const nfs::Handle file = rig.handle_of("file");
  config::Export& rules = rig.config.exports.front();

  rules.read_only = true;
  rig.restart();
  const nfs::Mount mount = rig.mount(rig.top);
  for (const Error& error :
       {error_of(mount.write(file, 0, text("x"))), error_of(mount.create(rig.root, "new")),
        error_of(mount.make_directory(rig.root, "new")),
        error_of(mount.make_symlink(rig.root, "new", "x")),
        error_of(mount.remove(rig.root, "file")),
        error_of(mount.remove_directory(rig.root, "file")),
        error_of(mount.rename(rig.root, "file", rig.root, "new")),
        error_of(mount.set_attributes(file, {.mode = 0}))}) {
    CHECK(error.code == std::errc::read_only_file_system);
  }
  CHECK(status(rig.nfs().nfsproc3_link({AsOpaque{file}, at(rig.root, "new")})) == NFS3ERR_ROFS);
  CHECK(status(rig.nfs().nfsproc3_mknod({at(rig.root, "new"), {NF3FIFO, {}}})) == NFS3ERR_ROFS);
  const auto access = must(rig.nfs().nfsproc3_access({AsOpaque{file}, 0x3f}).wait());
  REQUIRE(access.results().status == NFS3_OK);
  CHECK(access.results().ACCESS3res_u.ok.access == ACCESS3_READ);

  rules.privileged_port = true;
  rig.restart();
  CHECK(rig.getattr(file) == NFS3ERR_PERM);
  if (geteuid() == 0) must(rig.mount(rig.top).stat(file));
  must(must(nfs::Mount::open({must(rig.server->listen("iwarp://127.0.0.1:0")), rig.top}))
           .stat(file));

  rules.clients = {must(config::Network::parse("127.0.0.2/31"))};
  rig.restart();
  CHECK(rig.getattr(file) == NFS3ERR_ACCES);
  CHECK(error_of(nfs::Mount::open({rig.url, rig.top})).code == std::errc::permission_denied);
}

TEST_CASE("Callers act as themselves, as the anonymous user, or as a daemon without privileges",
          "[nfs]") {
  using config::Squash;
  const auto [squash, claimed, expected] =
      GENERATE(table<Squash, std::uint32_t, std::uint32_t>({{Squash::kNone, 0, 0},
                                                            {Squash::kNone, UINT32_MAX, 77},
                                                            {Squash::kRoot, 0, 77},
                                                            {Squash::kRoot, 1000, 1000},
                                                            {Squash::kAll, 1000, 77}}));
  const NfsRig rig("iwarp", [squash = squash](NfsRig& it) {
    it.config.exports = {
        {.path = it.top, .squash = squash, .anonymous_uid = 77, .anonymous_gid = 77}};
  });
  const nfs::Mount mount = must(nfs::Mount::open(
      {rig.url, rig.top},
      {.client = {.auth_sys = AuthSys{.uid = claimed, .gid = claimed, .gids = {claimed}}}}));
  const nfs::File made = must(mount.create(rig.root, "mine", 0444));
  CHECK(made.attributes.uid == (geteuid() == 0 ? expected : geteuid()));
  CHECK(made.attributes.gid == (geteuid() == 0 ? expected : getegid()));
  must(mount.write(made.handle, 0, text("the owner may")));
  CHECK(must(mount.stat(made.handle)).mode == 0444);

  write_file(rig.top / "roots", text("x"));
  fs::permissions(rig.top / "roots", fs::perms(0660));
  const nfs::Handle roots = rig.handle_of("roots");
  const bool allowed = geteuid() != 0 || expected == 0;
  Data byte(1);
  CHECK(static_cast<bool>(mount.read(roots, 0, byte)) == allowed);
  CHECK(static_cast<bool>(mount.write(roots, 0, byte)) == allowed);
}

}  // namespace
}  // namespace rdmarpc::test
