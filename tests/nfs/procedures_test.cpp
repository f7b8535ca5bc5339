// The procedures, on every kind of storage.
#include <set>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

/// programs/file_systems.sh runs these again, with the temporary directory on other file systems.
std::vector<Storage> storage_to_test() {
  if (secure_getenv("RDMARPC_TEST_DISK_ONLY") != nullptr) return {Storage::kPosix};
  return {Storage::kPosix, Storage::kMemory, Storage::kDeferring};
}
#define EVERY_STORAGE GENERATE(from_range(storage_to_test()))

Call nfs_call(NfsRig& rig, std::uint32_t number, const Data& args) {
  Call call = rig.client->prepare({NFS_PROGRAM, NFS_V3, number}, rig.caller);
  call.args().fixed(args);
  return call;
}

TEST_CASE("A WRITE's count, length word and bytes must agree", "[nfs][procedures]") {
  const Storage storage = EVERY_STORAGE;
  NfsRig rig(storage, GENERATE("iwarp", "tcp"));
  rig.put("file");
  rig.put("marker");
  const Data file = rig.handle_of("file");
  const std::uint32_t size = GENERATE(8, 8192);
  for (int i = 0; i < 4; ++i)
    rig.write(rig.handle_of("marker"), Data(size * 2, std::byte{0xee}), UNSTABLE);

  const Data data = noise(size);
  for (const std::uint32_t count : {size - 1, size + 1, 2 * size, UINT32_MAX}) {
    CHECK(status(rig.nfs().nfsproc3_write({AsOpaque{file}, 0, count, FILE_SYNC, AsOpaque{data}})) ==
          NFS3ERR_INVAL);
  }
  const auto claiming = [&](std::uint32_t length) {
    return rig.client->call(
        nfs_call(rig, NFSPROC3_WRITE, opaque(file) + words({0, 0, length, 2, length}) + data));
  };
  CHECK(must(error_of(claiming(2 * size)).rejection).status == Status::kGarbageArgs);
  const Reply reply = must(claiming(size - 4));
  CHECK(reply.results().u32() == NFS3ERR_INVAL);
  CHECK(rig.get("file").empty());
}

TEST_CASE("READ always has attributes, and sends only the file's bytes", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE, "tcp");
  const Data content = noise(1001);
  rig.put("file", content);
  rig.put("marker", Data(4096, std::byte{0xee}));
  Data marker(4096);
  must(rig.mount(rig.top).read(rig.handle_of("marker"), 0, marker));
  const Data file = rig.handle_of("file");
  // The first goes to a worker, and the others may take the shortcut.
  for (const std::uint64_t offset :
       {0UL, 0UL, 1000UL, 1001UL, 5000UL, std::uint64_t{INT64_MAX}, UINT64_MAX}) {
    CAPTURE(offset);
    const Reply reply = must(rig.client->call(nfs_call(
        rig, NFSPROC3_READ, opaque(file) + words({offset >> 32, offset & UINT32_MAX, 4096}))));
    const Data results = reply.results().rest();
    const Data expected = content.part(std::min(offset, content.size()));
    CHECK(results.part(0, 8) == words({NFS3_OK, TRUE}));
    CHECK(results.part(92) == words({expected.size(), TRUE}) + opaque(expected));
  }
}

TEST_CASE("READ and READDIR are clamped to the room that the call offers", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE);
  const Data content = noise(3 << 20);
  rig.put("file", content);
  for (int i = 0; i < 300; ++i) rig.put(std::string(200, 'n') + std::to_string(i));
  const Data file = rig.handle_of("file");
  for (const std::size_t room : {4999, 65537, 2 << 20}) {
    Data sink(room);
    const auto reply = must(rig.nfs().nfsproc3_read({AsOpaque{file}, 0, UINT32_MAX}, sink).wait());
    const READ3resok& ok = reply.results().READ3res_u.ok;
    REQUIRE(ok.count == std::min<std::size_t>(room, 1 << 20));
    CHECK((ok.eof == FALSE && sink.part(0, ok.count) == content.part(0, ok.count)));
  }
  const Reply unchunked =
      must(rig.client->call(nfs_call(rig, NFSPROC3_READ, opaque(file) + words({0, 0, 1 << 20}))));
  CHECK(unchunked.results().rest().size() == 4096 - 28 - 24);

  for (const std::uint32_t number : {NFSPROC3_READDIR, NFSPROC3_READDIRPLUS}) {
    const auto page_size = [&](std::uint32_t count, std::size_t room) {
      Call call = nfs_call(rig, number, opaque(Data(rig.root)) + words({0, 0, 0, 0, count, count}));
      call.max_results(room);
      const Reply reply = must(rig.client->call(std::move(call)));
      const Data results = reply.results().rest();
      if (word_at(results, 0) == NFS3ERR_TOOSMALL) return std::size_t{0};
      REQUIRE(word_at(results, 0) == NFS3_OK);
      return results.size();
    };
    CHECK(page_size(UINT32_MAX, 512) > 3500);
    CHECK(page_size(UINT32_MAX, 20'000) > 19'500);
    CHECK(page_size(10'000, 65536) > 9500);
    CHECK(page_size(10'000, 65536) <= 10'004);
    for (const std::uint32_t count : {0, 103, 110}) CHECK(page_size(count, 512) == 0);
  }
}

TEST_CASE("Each name is listed once, while names are being removed", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE);
  std::set<std::string> names{"a b", "line\nbreak", "\xff\xfe", std::string(255, 'x')};
  for (int i = 0; i < 1500; ++i) names.insert(std::to_string(i));
  for (const std::string& name : names) rig.put(name);
  must(rig.mount(rig.top).list(rig.root, [&](const nfs::Entry& entry) {
    REQUIRE((entry.file && names.erase(entry.name) == 1));
    rig.erase(entry.name);
  }));
  CHECK(names.empty());
  CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.root, std::string(256, 'x')))) ==
        NFS3ERR_NAMETOOLONG);
  CHECK(status(rig.nfs().nfsproc3_readdir({AsOpaque{rig.root}, UINT64_MAX, 0, 4096})) ==
        NFS3ERR_BAD_COOKIE);
}

TEST_CASE("A change of a file's mode or content shows in the very next READ", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE);
  rig.put("file", text("old"));
  const nfs::Handle file = rig.handle_of("file");
  // On its disk, a server without privileges acts as itself for every caller.
  const nfsstat3 for_others = geteuid() == 0 || rig.files ? NFS3ERR_ACCES : NFS3_OK;
  rig.caller.uid = 1234;
  Data sink(3);
  const auto read = [&] { return status(rig.nfs().nfsproc3_read({AsOpaque{file}, 0, 3}, sink)); };
  for (int i = 0; i < 3; ++i) CHECK(read() == NFS3_OK);
  rig.put("file", text("new"));
  CHECK((read() == NFS3_OK && sink == text("new")));
  rig.set_mode("file", 0600);
  CHECK(read() == for_others);
  rig.caller.uid = 0;
  CHECK(read() == NFS3_OK);
  rig.caller.uid = 1234;
  CHECK(read() == for_others);
  rig.caller.uid = 0;
  rig.erase("file");
  CHECK(read() == NFS3ERR_STALE);
}

TEST_CASE("The three kinds of CREATE, and SETATTR's guard", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE);
  const auto create = [&](createhow3 how) {
    return status(rig.nfs().nfsproc3_create({at(rig.root, "file"), how}));
  };
  CHECK(create({EXCLUSIVE, {.verf = 0xfedc'ba98'f654'3210}}) == NFS3_OK);
  rig.restart();
  rig.root = rig.mount(rig.top).root();  // Not every file system's handles last.
  CHECK(create({EXCLUSIVE, {.verf = 0xfedc'ba98'f654'3210}}) == NFS3_OK);
  CHECK(create({EXCLUSIVE, {.verf = 0xfedc'ba98'f654'3211}}) == NFS3ERR_EXIST);
  CHECK(create({GUARDED, {}}) == NFS3ERR_EXIST);
  rig.put("file", text("data"));
  CHECK((create({UNCHECKED, {}}) == NFS3_OK && rig.get("file").size() == 4));
  u_quad_t zero = 0;
  sattr3 truncation{};
  truncation.size = &zero;
  nfstime3 wrong{1, 1};
  CHECK(status(rig.nfs().nfsproc3_setattr({AsOpaque{rig.handle_of("file")}, truncation, &wrong})) ==
        NFS3ERR_NOT_SYNC);
  CHECK(rig.get("file").size() == 4);
  CHECK((create({UNCHECKED, {truncation}}) == NFS3_OK && rig.get("file").empty()));
  CHECK(status(rig.nfs().nfsproc3_mknod({at(rig.root, "odd"), {NF3REG, {}}})) == NFS3ERR_BADTYPE);
  CHECK(status(rig.nfs().nfsproc3_mknod({at(rig.root, "pipe"), {NF3FIFO, {}}})) == NFS3_OK);
  CHECK(status(rig.nfs().nfsproc3_read({AsOpaque{rig.handle_of("pipe")}, 0, 0}, {})) ==
        NFS3ERR_INVAL);
}

TEST_CASE("Names are made, moved, linked and removed as POSIX says", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE);
  const nfs::Mount mount = rig.mount(rig.top);
  const nfs::Handle outer = must(mount.make_directory(rig.root, "outer")).handle;
  const nfs::Handle inner = must(mount.make_directory(outer, "inner")).handle;
  const nfs::Handle file = must(mount.create(inner, "file")).handle;
  must(mount.write(file, 2, text("data")));
  const auto rename = [&](diropargs3 from, diropargs3 to) {
    return status(rig.nfs().nfsproc3_rename({from, to}));
  };
  CHECK(rename(at(rig.root, "outer"), at(inner, "x")) == NFS3ERR_INVAL);
  CHECK(rename(at(rig.root, "absent"), at(inner, "x")) == NFS3ERR_NOENT);
  CHECK(rename(at(inner, "file"), at(rig.root, "outer")) != NFS3_OK);
  CHECK(status(rig.nfs().nfsproc3_rmdir(at(outer, "inner"))) == NFS3ERR_NOTEMPTY);
  CHECK(status(rig.nfs().nfsproc3_rmdir(at(inner, "file"))) == NFS3ERR_NOTDIR);
  CHECK(status(rig.nfs().nfsproc3_remove(at(outer, "inner"))) == NFS3ERR_ISDIR);
  CHECK(status(rig.nfs().nfsproc3_lookup(at(file, "x"))) == NFS3ERR_NOTDIR);
  CHECK(status(rig.nfs().nfsproc3_mkdir({at(outer, ".."), {}})) == NFS3ERR_EXIST);
  CHECK(status(rig.nfs().nfsproc3_link({AsOpaque{inner}, at(rig.root, "x")})) == NFS3ERR_ISDIR);

  CHECK(status(rig.nfs().nfsproc3_link({AsOpaque{file}, at(rig.root, "twin")})) == NFS3_OK);
  CHECK(must(mount.stat(file)).links == 2);
  CHECK(rig.get("twin") == Data(2) + text("data"));
  CHECK(rename(at(outer, "inner"), at(rig.root, "moved")) == NFS3_OK);
  CHECK(must(mount.look_up(inner, "..")).handle == rig.root);
  CHECK(must(mount.look_up(rig.root, "..")).handle == rig.root);
  const nfs::Handle link = must(mount.make_symlink(outer, "link", "../twin")).handle;
  CHECK(must(mount.read_link(link)) == "../twin");
  CHECK(rename(at(outer, "link"), at(rig.root, "twin")) == NFS3_OK);
  must(mount.remove(inner, "file"));
  must(mount.remove_directory(rig.root, "moved"));
  for (const nfs::Handle& gone : {file, inner}) CHECK(rig.getattr(gone) == NFS3ERR_STALE);
}

TEST_CASE("ACCESS, FSSTAT, FSINFO, PATHCONF and COMMIT describe a file", "[nfs][procedures]") {
  NfsRig rig(EVERY_STORAGE);
  rig.put("file");
  const nfs::Handle file = rig.handle_of("file");
  const auto granted = [&](const nfs::Handle& handle) {
    const auto reply = must(rig.nfs().nfsproc3_access({AsOpaque{handle}, 0x3f}).wait());
    REQUIRE(reply.results().status == NFS3_OK);
    return reply.results().ACCESS3res_u.ok.access;
  };
  CHECK(granted(file) == (ACCESS3_READ | ACCESS3_MODIFY | ACCESS3_EXTEND));
  CHECK(granted(rig.root) == (0x3f & ~ACCESS3_EXECUTE));
  const auto written = rig.write(file, text("data"), UNSTABLE);
  const auto committed = must(rig.nfs().nfsproc3_commit({AsOpaque{file}, 0, 0}).wait());
  REQUIRE(committed.results().status == NFS3_OK);
  CHECK(committed.results().COMMIT3res_u.ok.verf == written.results().WRITE3res_u.ok.verf);
  CHECK(committed.results().COMMIT3res_u.ok.wcc.after.post_op_attr_u.attributes.size == 4);
  const auto names = must(rig.nfs().nfsproc3_pathconf(AsOpaque{file}).wait());
  CHECK(names.results().PATHCONF3res_u.ok.name_max == 255);
  const auto limits = must(rig.nfs().nfsproc3_fsinfo(AsOpaque{file}).wait());
  CHECK(limits.results().FSINFO3res_u.ok.wtmax == 1 << 20);
  CHECK(status(rig.nfs().nfsproc3_fsstat(AsOpaque{file})) == NFS3_OK);
  if (geteuid() != 0 && !rig.files) return;
  rig.set_mode("file", 0705);
  rig.caller = {.uid = 1234, .gid = 1234};
  CHECK(granted(file) == (ACCESS3_READ | ACCESS3_EXECUTE));
  rig.caller.gids = {getegid()};
  CHECK(granted(file) == 0);
}

}  // namespace
}  // namespace rdmarpc::test
