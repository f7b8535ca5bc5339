// What Linux's NFS and MOUNT clients take from a server, ours takes too.
#include <rdmarpc/nfs.h>

#include <map>

#include "proto/rpc_message.h"
#include "tests/nfs/odd_server.h"

namespace rdmarpc::test {
namespace {

constexpr std::uint32_t kMountProgram = 100005;
constexpr std::uint32_t kMnt = 1;
constexpr std::uint32_t kUmnt = 3;
constexpr std::uint32_t kExport = 5;

/// An OddServer, some of whose procedures answer as the test says.
struct QuirkyServer {
  /// Gets the arguments, and returns the results.
  using Answer = std::function<Data(XdrReader)>;

  void handle(std::uint32_t program, std::uint32_t number,
              const std::function<bool(Request&)>& handler) {
    odd.intercept = [=, earlier = odd.intercept](Request& request) {
      const Procedure called = request.procedure();
      return (called.program == program && called.number == number && handler(request)) ||
             earlier(request);
    };
  }
  void answer(std::uint32_t program, std::uint32_t number, const Answer& results) {
    handle(program, number, [results](Request& request) {
      request.results().fixed(results(request.args()));
      std::move(request).reply();
      return true;
    });
  }
  /// These get the arguments that follow the handle.
  void answer(std::uint32_t number, const Answer& results) {
    answer(NFS_PROGRAM, number, [results](XdrReader in) {
      in.opaque(NFS3_FHSIZE);
      return results(in);
    });
  }
  void always(std::uint32_t number, const Data& results) {
    answer(number, [results](XdrReader /*in*/) { return results; });
  }
  [[nodiscard]] Result<nfs::Mount> open(const std::string& path = "/odd") const {
    nfs::MountOptions options;
    options.client.call_timeout = std::chrono::seconds(2);
    return nfs::Mount::open({odd.url, path}, options);
  }

  OddServer odd{"tcp://127.0.0.1:0"};
};

const nfs::Handle& odd_file() {
  static const nfs::Handle handle = words({NF3REG});
  return handle;
}

Data fattr_bytes(std::uint32_t type, std::uint32_t fsid = 0) {
  return words({type, 0644, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, fsid}) + Data(32);
}

Data entry_bytes(const std::string& name, std::uint64_t cookie) {
  return words({1, 0, 7}) + opaque(text(name)) + words({0, cookie});
}

Data page_bytes(const Data& entries, std::uint32_t eof, std::uint32_t verifier = 0) {
  return words({0, 0, 0, verifier}) + entries + words({0, eof});
}

std::vector<std::string> names_listed(const nfs::Mount& mount) {
  std::vector<std::string> names;
  must(mount.list(mount.root(), [&](const nfs::Entry& entry) { names.push_back(entry.name); }));
  return names;
}

TEST_CASE("MNT of a path that is not listed is not believed", "[nfs][tolerance]") {
  QuirkyServer server;
  std::string prefix;
  server.answer(kMountProgram, kMnt, [&](XdrReader in) {
    const std::string_view path = in.string(1024);
    return path.starts_with(prefix) && path != "/" ? words({0, 4, NF3DIR, 0}) : words({13});
  });
  prefix = "/data";
  CHECK(must(server.open("/data/sub/file")).export_path() == "/data");
  prefix = "/";
  CHECK(error_of(server.open("/data/sub/file")).kind == ErrorKind::kFailed);
  server.answer(kMountProgram, kMnt, [](XdrReader /*in*/) { return words({0, 4, NF3DIR, 0}); });
  CHECK(must(server.open("/data/sub/file")).export_path() == "/");
}

TEST_CASE("An export below another is found without a list, or in any spelling",
          "[nfs][tolerance]") {
  QuirkyServer server;
  const std::map<std::string, std::uint32_t> roots{
      {"/", 10}, {"/a", 10}, {"/a/disk", 11}, {"/a/disk/b", 11}, {"/other/", 12}};
  server.answer(kMountProgram, kMnt, [&](XdrReader in) {
    const auto root = roots.find(std::string(in.string(1024)));
    return root != roots.end() ? words({0, 4, root->second, 0}) : words({NFS3ERR_NOENT});
  });
  server.answer(NFS_PROGRAM, NFSPROC3_GETATTR, [](XdrReader in) {
    return words({0}) + fattr_bytes(NF3DIR, XdrReader(in.opaque(4)).u32());
  });
  CHECK(must(server.open("/a/disk/b/file")).export_path() == "/a/disk");
  server.answer(kMountProgram, kExport, [](XdrReader /*in*/) {
    return words({1}) + opaque(text("/other/")) + words({0, 0});
  });
  CHECK(must(server.open("/other/file")).export_path() == "/other");
}

TEST_CASE("A mount needs no answer to EXPORT", "[nfs][tolerance]") {
  std::vector<Request> held;
  QuirkyServer server;
  SECTION("garbage") {
    server.answer(kMountProgram, kExport, [](XdrReader /*in*/) { return words({1, 99}); });
  }
  SECTION("silence, also for UMNT") {
    for (const std::uint32_t number : {kExport, kUmnt}) {
      server.handle(kMountProgram, number, [&](Request& request) {
        held.push_back(std::move(request));
        return true;
      });
    }
  }
  CHECK(must(server.open()).export_path() == "/odd");
}

TEST_CASE("One missed answer does not show that a server lacks something", "[nfs][tolerance]") {
  std::vector<Request> held;
  QuirkyServer server;
  server.answer(kMountProgram, kExport, [](XdrReader /*in*/) {
    return words({1}) + opaque(text("/odd/listed")) + words({0, 0});
  });
  server.answer(kMountProgram, kMnt, [](XdrReader /*in*/) { return words({0, 4, NF3DIR, 0}); });
  std::map<std::uint32_t, int> asked;
  for (const std::uint32_t number : {0U, kExport}) {
    server.handle(kMountProgram, number, [&, number](Request& request) {
      if (++asked[number] > 1) return false;
      held.push_back(std::move(request));
      return true;
    });
  }
  CHECK(must(server.open("/odd/listed/file")).export_path() == "/odd/listed");
  CHECK(asked[0] == 3);  // The probe twice, and then between the two EXPORTs.
}

TEST_CASE("A version mismatch needs no range", "[nfs][tolerance]") {
  for (const Data& reply : {words({7, 1, 0, 0, 0, 2}), words({7, 1, 1, 0})}) {
    XdrReader in(reply);
    const Rejection rejection = must(proto::decode_reply(in));
    CHECK(in.ok());
    CHECK_THAT(proto::rejection_error(rejection).message, !ContainsSubstring("0 to 0"));
  }
}

TEST_CASE("An export that needs Kerberos says so", "[nfs][tolerance]") {
  QuirkyServer server;
  Data flavors;
  server.answer(kMountProgram, kMnt, [&](XdrReader in) {
    return in.string(1024) == "/odd" ? words({0, 4, NF3DIR}) + flavors : words({NFS3ERR_ACCES});
  });
  flavors = words({2, 390005, 390003});
  CHECK_THAT(error_of(server.open("/odd/file")).message, ContainsSubstring("needs Kerberos"));
  for (const std::uint32_t ours : {0, 1}) {
    flavors = words({2, 390003, ours});
    must(server.open());
  }
  const Rejection weak{.status = Status::kAuthError, .auth = AuthStat::kTooWeak};
  CHECK_THAT(proto::rejection_error(weak).message, ContainsSubstring("Kerberos"));
}

TEST_CASE("A listing starts again when the server has lost its place", "[nfs][tolerance]") {
  QuirkyServer server;
  server.odd.names.clear();
  for (int i = 0; i < 900; ++i) server.odd.names.push_back(std::to_string(i));
  const std::uint32_t status = GENERATE(NFS3ERR_BAD_COOKIE, NFS3ERR_NOT_SYNC);
  int pages = 0;
  int period = 500;
  server.handle(NFS_PROGRAM, NFSPROC3_READDIR, [&](Request& request) {
    if (++pages != period) return false;
    if (period < 500) pages = 0;
    request.results().fixed(words({status, 0}));
    std::move(request).reply();
    return true;
  });
  const nfs::Mount mount = must(server.open());
  CHECK(names_listed(mount) == server.odd.names);
  pages = 0;
  period = 3;
  CHECK_THAT(error_of(mount.list(mount.root(), [](const nfs::Entry&) {})).message,
             ContainsSubstring("keeps losing its place"));
}

TEST_CASE("A listing takes odd pages", "[nfs][tolerance]") {
  QuirkyServer server;
  const Data a = entry_bytes("a", 1);
  const Data b = entry_bytes("b", 2);
  const Data c = entry_bytes("c", 3);
  std::vector<Data> pages{page_bytes(a + b + c, 1)};
  std::vector<std::uint64_t> cookies{0};
  std::uint64_t verifier = 0;
  SECTION("READDIRPLUS is too small") {
    server.always(NFSPROC3_READDIRPLUS, words({NFS3ERR_TOOSMALL, 0}));
  }
  SECTION("READDIRPLUS is absent") {
    server.handle(NFS_PROGRAM, NFSPROC3_READDIRPLUS, [](Request& request) {
      std::move(request).reject(Status::kProcUnavail);
      return true;
    });
  }
  SECTION("a page is cut short") {
    pages = {words({0, 0, 0, 0}) + a + b.part(0, 20), page_bytes(b + c, 1)};
    cookies = {0, 1};
  }
  SECTION("a page is empty") {
    pages = {page_bytes(a, 0), page_bytes({}, 0), page_bytes(b + c, 1)};
    cookies = {0, 1, 1};
  }
  SECTION("only the first page has the verifier") {
    verifier = 5;
    pages = {page_bytes(a, 0, 5), page_bytes(b, 0), page_bytes(c, 1)};
    cookies = {0, 1, 2};
  }
  SECTION("true is not 1") { pages = {page_bytes(a + words({9}) + b.part(4) + c, UINT32_MAX)}; }
  SECTION("a name ends in a NUL") { pages = {page_bytes(a + b + entry_bytes({"c\0", 2}, 3), 1)}; }

  std::vector<std::uint64_t> asked;
  server.answer(NFSPROC3_READDIR, [&](XdrReader in) {
    asked.push_back(in.u64());
    if (asked.size() > pages.size() || (asked.back() != 0 && in.u64() != verifier))
      return words({NFS3ERR_INVAL, 0});
    return pages[asked.size() - 1];
  });
  CHECK(names_listed(must(server.open())) == std::vector<std::string>{"a", "b", "c"});
  CHECK(asked == cookies);
}

TEST_CASE("A status or a type that RFC 1813 lacks fails only its own file", "[nfs][tolerance]") {
  QuirkyServer server;
  server.always(NFSPROC3_READDIRPLUS,
                page_bytes(entry_bytes("file", 1) + words({1}) + fattr_bytes(9) + words({0}), 1));
  server.always(NFSPROC3_LOOKUP,
                GENERATE(words({11, 0}), words({0, 4, 1, 1}) + fattr_bytes(9) + words({0})));
  const nfs::Mount mount = must(server.open());
  std::vector<nfs::Entry> entries;
  must(mount.list(mount.root(), [&](nfs::Entry entry) { entries.push_back(std::move(entry)); }));
  REQUIRE(entries.size() == 1);
  CHECK(error_of(entries[0].file).code == std::errc::io_error);
}

TEST_CASE("A limit of 0 in FSINFO is no limit", "[nfs][tolerance]") {
  QuirkyServer server;
  server.always(NFSPROC3_FSINFO, Data(56));
  const nfs::Mount mount = must(server.open());
  const Data data = noise(20'000);
  must(mount.write(odd_file(), 0, data));
  Data back(data.size());
  CHECK(must(mount.read(odd_file(), 0, back)) == data.size());
  CHECK((back == data));
}

TEST_CASE("A READ may lack eof, or have other than the bytes that it should", "[nfs][tolerance]") {
  QuirkyServer server;
  const Data data = server.odd.cache = noise(25'001);
  std::optional<Data> at_end;
  std::size_t most_claimed = 3000;
  std::size_t most_sent = SIZE_MAX;
  SECTION("no eof") { at_end = words({0, 0, 0, 0, 0}); }
  SECTION("no eof, and an error at the end") { at_end = words({NFS3ERR_INVAL, 0}); }
  SECTION("less than it claims") { most_sent = 1001; }
  SECTION("more than was asked for") { most_claimed = 12'000; }
  server.answer(NFSPROC3_READ, [&](XdrReader in) {
    const std::size_t offset = std::min(in.u64(), data.size());
    if (offset == data.size() && at_end) return *at_end;
    const std::size_t size = std::min(most_claimed, data.size() - offset);
    const bool eof = !at_end && offset + size == data.size();
    // A reply that lacks under a word is not told from a whole one.
    const std::size_t sent = size - std::min(size, most_sent) < 4 ? size : most_sent;
    return words({0, 0, size, eof ? 1U : 0U, size}) + data.part(offset, sent);
  });
  Data whole;
  must(must(server.open()).read_to({odd_file(), {.size = data.size()}}, [&](Bytes more) {
    whole.insert(whole.end(), more.begin(), more.end());
  }));
  CHECK((whole == data));
}

TEST_CASE("A WRITE may count too much, or have a verifier that never matches", "[nfs][tolerance]") {
  QuirkyServer server;
  const std::uint32_t excess = GENERATE(0, 3);
  Data disk(25'000);
  server.answer(NFSPROC3_WRITE, [&](XdrReader in) {
    const std::uint64_t offset = in.u64();
    const std::uint32_t count = in.u32();
    const std::uint32_t stable = in.u32();
    if (stable == FILE_SYNC) std::ranges::copy(in.opaque(count), &disk.at(offset));
    return words({0, 0, 0, count + excess, stable, 0, 77});
  });
  const Data data = noise(disk.size());
  must(must(server.open()).write(odd_file(), 0, data));
  CHECK((disk == data));
}

TEST_CASE("CREATE does without the modes that a server lacks", "[nfs][tolerance]") {
  QuirkyServer server;
  bool exists = false;
  server.answer(NFSPROC3_LOOKUP, [&](XdrReader /*in*/) {
    return exists ? words({0, 4, NF3REG, 0, 0}) : words({NFS3ERR_NOENT, 0});
  });
  server.answer(NFSPROC3_CREATE, [&](XdrReader in) {
    in.opaque(255);
    if (in.u32() != UNCHECKED) return words({NFS3ERR_NOTSUPP, 0, 0});
    exists = true;
    return words({0, 0, 0, 0, 0});
  });
  const nfs::Mount mount = must(server.open());
  CHECK(must(mount.create(mount.root(), "new")).handle == odd_file());
  CHECK(error_of(mount.create(mount.root(), "new")).code == std::errc::file_exists);
}

TEST_CASE("A link's target may end in a NUL", "[nfs][tolerance]") {
  QuirkyServer server;
  server.always(NFSPROC3_READLINK, words({0, 0}) + opaque(text({"far\0", 4})));
  CHECK(must(must(server.open()).read_link(odd_file())) == "far");
}

TEST_CASE("A call that the server did not take in is tried twice more", "[nfs][tolerance]") {
  QuirkyServer server;
  const Rejection rejection =
      GENERATE(Rejection{.status = Status::kSystemErr}, Rejection{.status = Status::kGarbageArgs},
               Rejection{.status = Status::kAuthError, .auth = AuthStat::kRejectedCred});
  int failures = 2;
  const auto fail = [&](Request& request) {
    if (failures-- <= 0) return false;
    std::move(request).reject(rejection);
    return true;
  };
  server.handle(kMountProgram, kMnt, fail);
  server.handle(NFS_PROGRAM, NFSPROC3_LOOKUP, fail);
  const nfs::Mount mount = must(server.open());
  failures = 2;
  must(mount.find("file"));
  failures = 3;
  CHECK(error_of(mount.find("file")).kind == ErrorKind::kRejected);

  // After SYSTEM_ERR a change may have run, and must not run again.
  server.handle(NFS_PROGRAM, NFSPROC3_REMOVE, fail);
  failures = 2;
  std::ignore = mount.remove(mount.root(), "file");
  CHECK(failures == (rejection.status == Status::kSystemErr ? 1 : -1));
}

}  // namespace
}  // namespace rdmarpc::test
