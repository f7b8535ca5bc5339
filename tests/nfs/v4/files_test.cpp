// Version 4's names, attributes and data.
#include <sys/stat.h>
#include <sys/xattr.h>

#include <set>

#include "tests/nfs/v4/client.h"

namespace rdmarpc::test::v4 {
namespace {

Data walk_to(Session& session, const fs::path& path) {
  const Data top = session.run({words({OP_PUTROOTFH}), words({OP_GETFH})}).value();
  Data handle = top.part(20, word_at(top, 4));
  for (const fs::path& entry : path.relative_path()) handle = session.find(handle, entry.native());
  return handle;
}

/// In pages of a few entries.
std::multiset<std::string> list(Session& session, const Data& directory) {
  std::multiset<std::string> names;
  std::uint64_t cookie = 0;
  for (bool at_end = false; !at_end;) {
    const Data page =
        session.on(directory, words({OP_READDIR}) + hyper(cookie) + words({0, 0, 200, 200, 1, 2}))
            .value();
    XdrReader in(page);
    in.u64();
    while (in.boolean()) {
      cookie = in.u64();
      names.emplace(in.string(255));
      in.fixed(std::size_t{4} * in.u32());
      in.opaque(100);
    }
    at_end = in.boolean();
    REQUIRE(in.ok());
  }
  return names;
}

Data read(std::uint64_t offset, std::uint32_t count) {
  return words({OP_READ}) + anonymous() + hyper(offset) + words({count});
}

TEST_CASE("The pseudo file system leads only to the exports that admit the client", "[nfs4]") {
  const NfsRig rig("iwarp", [](NfsRig& it) {
    for (const char* entry : {"hidden", "plain"}) fs::create_directory(it.base.path / entry);
    it.config.exports.push_back(
        {.path = it.base.path / "hidden", .clients = {must(nfs::Network::parse("192.0.2.1"))}});
  });
  Session session(rig.url, "one");
  const Data above = walk_to(session, rig.base.path);
  CHECK(list(session, above) == std::multiset<std::string>{"export"});
  CHECK(session.find(above, "export") == Data(rig.root));
  for (const char* entry : {"hidden", "plain", "state"})
    CHECK(session.on(above, look_up(entry)).status == NFS4ERR_NOENT);
  CHECK(session.on(rig.root, look_up("..")).status == NFS4ERR_BADNAME);
  CHECK(session.run({put(rig.root), words({OP_LOOKUPP}), words({OP_GETFH})}).value().part(24) ==
        opaque(above));
  CHECK(session.attributes_of(above, {FATTR4_FSID}) !=
        session.attributes_of(rig.root, {FATTR4_FSID}));
  CHECK(session.on(above, words({OP_REMOVE}) + name("export")).status == NFS4ERR_ROFS);
}

TEST_CASE("Version 4 keeps to an export's rules", "[nfs4]") {
  NfsRig rig;
  rig.put("file", noise(5));
  const Data file = rig.handle_of("file");
  Session session(rig.url, "one");
  const Data opened = session.open(file).stateid();
  rig.config.exports.front().read_only = true;
  rig.reload();
  CHECK(session.write(file, opened, noise(9)).status == NFS4ERR_ROFS);
  CHECK(session.create(rig.root, "new", words({UNCHECKED4, 0, 0})).status == NFS4ERR_ROFS);
  CHECK(session.on(file, read(0, 9)).value() == words({1}) + opaque(noise(5)));
  rig.config.exports.front().clients = {must(nfs::Network::parse("192.0.2.1"))};
  rig.reload();
  CHECK(session.on(file, read(0, 9)).status == NFS4ERR_ACCESS);
  CHECK(session.send({exchange_id("stranger")}).status == NFS4ERR_ACCESS);
}

TEST_CASE("OPEN tells Linux to look up what is no regular file, even on a read-only export",
          "[nfs4]") {
  const bool is_read_only = GENERATE(false, true);
  const NfsRig rig("iwarp",
                   [&](NfsRig& it) { it.config.exports.front().read_only = is_read_only; });
  write_file(rig.top / "file");
  fs::create_directory(rig.top / "directory");
  fs::create_symlink("file", rig.top / "link");
  REQUIRE(mkfifo((rig.top / "pipe").c_str(), 0666) == 0);
  Session session(rig.url, "one");
  const auto open = [&](const char* entry) { return session.open(rig.handle_of(entry)).status; };
  CHECK(open("directory") == NFS4ERR_ISDIR);
  CHECK(open("link") == NFS4ERR_SYMLINK);
  CHECK(open("pipe") == NFS4ERR_SYMLINK);
  CHECK(open("file") == (is_read_only ? NFS4ERR_ROFS : NFS4_OK));
}

TEST_CASE("A closed file shows neither its locks nor its attributes' names", "[nfs4]") {
  NfsRig rig;
  rig.put("file");
  rig.set_mode("file", 0600);
  Session session(rig.url, "one");
  session.caller = {.uid = 61001, .gid = 61001};
  // An ordinary user's server acts as that user for everyone.
  const nfsstat4 expected = geteuid() == 0 ? NFS4ERR_ACCESS : NFS4_OK;
  for (const Data& operation :
       {words({OP_LISTXATTRS, 0, 0, 100}),
        words({OP_LOCKT, READ_LT, 0, 0, 0, 1}) + session.client_id + name("a")})
    CHECK(session.on(rig.handle_of("file"), operation).status == expected);
}

TEST_CASE("Files are made, written, listed, moved and removed on any storage", "[nfs4]") {
  const NfsRig rig(GENERATE(Storage::kPosix, Storage::kMemory, Storage::kDeferring));
  Session session(rig.url, "one");
  const Data exclusive = words({EXCLUSIVE4_1, 1, 2}) + attributes({FATTR4_MODE}, words({0640}));
  std::multiset<std::string> names;
  for (int count = 0; count < 12; ++count) {
    const std::string& entry = *names.insert("file " + std::to_string(count));
    const Data opened = session.create(rig.root, entry, exclusive).stateid();
    const Data file = session.find(rig.root, entry);
    REQUIRE(session.write(file, opened, noise(count)).status == NFS4_OK);
    CHECK(session.attributes_of(file, {FATTR4_SIZE, FATTR4_MODE}) == words({0, 0U + count, 0640}));
    REQUIRE(session.close(file, opened).status == NFS4_OK);
  }
  CHECK(list(session, rig.root) == names);
  CHECK(session.create(rig.root, "file 0", words({EXCLUSIVE4, 3, 4})).status == NFS4ERR_EXIST);
  CHECK(session.create(rig.root, "file 0", words({GUARDED4, 0, 0})).status == NFS4ERR_EXIST);
  REQUIRE(session
              .run({put(rig.root), words({OP_SAVEFH}),
                    words({OP_RENAME}) + name("file 7") + name("moved")})
              .status == NFS4_OK);
  CHECK(rig.get("moved") == noise(7));
  CHECK(session.on(rig.root, words({OP_REMOVE}) + name("moved")).status == NFS4_OK);
  CHECK(session.on(rig.root, look_up("moved")).status == NFS4ERR_NOENT);
}

TEST_CASE("An open file outlasts its last name", "[nfs4]") {
  NfsRig rig;
  rig.reopen_exports(GENERATE(Finding::kOpensHandles, Finding::kSearches));
  rig.put("file", noise(5));
  const Data file = rig.handle_of("file");
  Session session(rig.url, "one");
  const Data opened = session.open(file).stateid();
  rig.erase("file");
  CHECK(session.on(file, read(0, 9)).value() == words({1}) + opaque(noise(5)));
  REQUIRE(session.close(file, opened).status == NFS4_OK);
  CHECK(session.on(file, get({FATTR4_SIZE})).status == NFS4ERR_STALE);
}

TEST_CASE("Several bulk items of one COMPOUND each move by their own chunk", "[nfs4]") {
  NfsRig rig;
  rig.put("file");
  Session session(rig.url, "one");
  const std::array parts{noise(200'001, 1), noise(100'002, 2)};
  const std::string target(4000, 't');
  const Data link = text(target);
  Client& client = session.connection.value();
  Call call = client.prepare({NFS4_PROGRAM, NFS_V4, NFSPROC4_COMPOUND}, session.caller);
  call.args().fixed(words({0, 2, 9}) + session.sequence(false) + put(rig.handle_of("file")));
  for (std::uint64_t offset = 0; const Data& part : parts) {
    call.args().fixed(words({OP_WRITE}) + anonymous() + hyper(offset) + words({UNSTABLE4}));
    call.args().bulk(part);
    offset += part.size();
  }
  call.args().fixed(read(1, 150'003) + read(299'000, 5000) + put(rig.root) +
                    words({OP_CREATE, NF4LNK}));
  call.args().bulk(link);
  call.args().fixed(name("link") + attributes({}, {}) + words({OP_READLINK}));
  std::array sinks{Data(150'003), Data(5000), Data(4096)};
  for (Data& sink : sinks) call.expect_bulk(sink);
  const Reply reply = must(client.call(std::move(call)));
  REQUIRE(reply.results().u32() == NFS4_OK);

  const Data whole = parts[0] + parts[1];
  CHECK(rig.get("file") == whole);
  CHECK(fs::read_symlink(rig.top / "link") == target);
  CHECK(sinks[0] == whole.part(1, 150'003));
  CHECK(sinks[1] == whole.part(299'000) + Data(5000 - 1003));
  CHECK(sinks[2].part(0, 4000) == link);
}

TEST_CASE("The change attribute grows with each change, and never goes back", "[nfs4]") {
  NfsRig rig;
  rig.put("file");
  const Data file = rig.handle_of("file");
  std::optional<Session> session(std::in_place, rig.url, "one");
  const auto change = [&](const Data& handle) {
    return XdrReader(session.value().attributes_of(handle, {FATTR4_CHANGE})).u64();
  };
  for (int round = 0; round < 50; ++round) {
    const std::array before{change(file), change(rig.root)};
    // Version 3's changes count too.
    if (round % 2 == 0) rig.write(file, noise(1), UNSTABLE);
    if (round % 2 == 1) REQUIRE(session->write(file, anonymous(), noise(1)).status == NFS4_OK);
    const std::uint64_t after = change(file);
    REQUIRE(after > before[0]);
    REQUIRE(change(file) == after);
    REQUIRE(session
                ->run({put(file), words({OP_SAVEFH}), put(rig.root),
                       words({OP_LINK}) + name(std::to_string(round))})
                .status == NFS4_OK);
    REQUIRE(change(file) > after);
    REQUIRE(change(rig.root) > before[1]);
  }
  const std::uint64_t last = change(file);
  rig.restart();
  session.emplace(rig.url, "one");
  CHECK(change(file) >= last);
}

TEST_CASE("Holes are made and found, and ranges are copied on the server", "[nfs4]") {
  NfsRig rig;
  constexpr std::uint64_t kStep = 1 << 16;
  const Data content = noise(3 * kStep);
  rig.put("file", content);
  rig.put("copy");
  const Data file = rig.handle_of("file");
  Session session(rig.url, "one");
  const auto space = [&](nfs_opnum4 number, std::uint64_t offset) {
    return session.on(file, words({number}) + anonymous() + hyper(offset) + hyper(kStep)).status;
  };
  const auto seek = [&](std::uint64_t offset, bool to_hole) {
    return session.on(file,
                      words({OP_SEEK}) + anonymous() + hyper(offset) + words({to_hole ? 1U : 0U}));
  };
  REQUIRE(space(OP_DEALLOCATE, kStep) == NFS4_OK);
  CHECK(seek(0, true).value() == words({0}) + hyper(kStep));
  CHECK(seek(kStep, false).value() == words({0}) + hyper(2 * kStep));
  CHECK(seek(2 * kStep, true).value() == words({1}) + hyper(3 * kStep));
  CHECK(seek(4 * kStep, false).status == NFS4ERR_NXIO);
  REQUIRE(space(OP_ALLOCATE, 3 * kStep) == NFS4_OK);
  const Data expected =
      content.part(0, kStep) + Data(kStep) + content.part(2 * kStep) + Data(kStep);
  CHECK(rig.get("file") == expected);

  const Data copy = words({OP_COPY}) + anonymous() + anonymous() + hyper(7) + hyper(3) + hyper(0);
  CHECK(
      session
          .run({put(file), words({OP_SAVEFH}), put(rig.handle_of("copy")), copy + words({1, 1, 0})})
          .status == NFS4_OK);
  CHECK(rig.get("copy") == Data(3) + expected.part(7));
  const Data beyond = words({OP_COPY}) + anonymous() + anonymous() + hyper(5 * kStep) + hyper(0) +
                      hyper(1) + words({1, 1, 0});
  CHECK(session.run({put(file), words({OP_SAVEFH}), put(rig.handle_of("copy")), beyond}).status ==
        NFS4ERR_INVAL);
}

TEST_CASE("A copy from another server gets the error after which Linux makes it itself", "[nfs4]") {
  const NfsRig rig;
  Session session(rig.url, "one");
  const Data foreign = put(words({0x0100'0100, 0, 0, 0}));
  CHECK(session.run({foreign}).status == NFS4ERR_BADHANDLE);
  const Data copy = words({OP_COPY}) + anonymous() + anonymous() + hyper(0) + hyper(0) + hyper(9) +
                    words({1, 0, 1, 1}) + name("source.example");
  CHECK(session.run({foreign, words({OP_SAVEFH}), put(rig.root), copy}).status == NFS4ERR_STALE);
}

TEST_CASE("Extended attributes are those of the user namespace", "[nfs4]") {
  NfsRig rig;
  rig.put("file");
  const Data file = rig.handle_of("file");
  Session session(rig.url, "one");
  const auto set = [&](setxattr_option4 option) {
    return session.on(file, words({OP_SETXATTR, option}) + name("colour") + name("green")).status;
  };
  CHECK(set(SETXATTR4_REPLACE) == NFS4ERR_NOXATTR);
  CHECK(set(SETXATTR4_CREATE) == NFS4_OK);
  CHECK(set(SETXATTR4_CREATE) == NFS4ERR_EXIST);
  CHECK(getxattr((rig.top / "file").c_str(), "user.colour", nullptr, 0) == 5);
  CHECK(session.on(file, words({OP_GETXATTR}) + name("colour")).value() == name("green"));
  CHECK(session.on(file, words({OP_LISTXATTRS, 0, 0, 100})).value().part(8) ==
        words({1}) + name("colour") + words({1}));
  CHECK(session.on(file, words({OP_REMOVEXATTR}) + name("colour")).status == NFS4_OK);
  CHECK(session.on(file, words({OP_GETXATTR}) + name("colour")).status == NFS4ERR_NOXATTR);
}

}  // namespace
}  // namespace rdmarpc::test::v4
