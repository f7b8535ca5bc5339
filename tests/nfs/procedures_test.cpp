// The server's data, directories and flushes.
#include <condition_variable>
#include <future>
#include <set>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

/// Holds threads until it is opened.
class Gate {
 public:
  void pass() {
    std::unique_lock lock(mutex_);
    ++arrived_;
    changed_.notify_all();
    changed_.wait_for(lock, std::chrono::seconds(60), [&] { return open_; });
  }
  void await(int count) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, std::chrono::seconds(30), [&] { return arrived_ >= count; }));
  }
  void open() {
    const std::scoped_lock lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrived_ = 0;
  bool open_ = false;
};

template <typename T>
std::future<nfsstat3> status_later(TypedCall<T> call) {
  std::promise<nfsstat3> promise;
  std::future<nfsstat3> future = promise.get_future();
  std::move(call).then([promise = std::move(promise)](const auto& outcome) mutable {
    promise.set_value(outcome ? outcome->results().status : NFS3ERR_SERVERFAULT);
  });
  return future;
}

Call nfs_call(NfsRig& rig, std::uint32_t number, const Data& args) {
  Call call = rig.client->prepare({NFS_PROGRAM, NFS_V3, number}, rig.caller);
  call.args().fixed(args);
  return call;
}

TEST_CASE("A WRITE's count, length word and bytes must agree", "[nfs]") {
  NfsRig rig(GENERATE("iwarp", "tcp"));
  write_file(rig.top / "file");
  write_file(rig.top / "marker");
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
  CHECK(fs::file_size(rig.top / "file") == 0);
}

TEST_CASE("READ always has attributes, and sends only the file's bytes", "[nfs]") {
  NfsRig rig("tcp");
  const Data content = noise(1001);
  write_file(rig.top / "file", content);
  write_file(rig.top / "marker", Data(4096, std::byte{0xee}));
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

TEST_CASE("READ and READDIR are clamped to the room that the call offers", "[nfs]") {
  NfsRig rig;
  const Data content = noise(3 << 20);
  write_file(rig.top / "file", content);
  for (int i = 0; i < 300; ++i) write_file(rig.top / (std::string(200, 'n') + std::to_string(i)));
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

TEST_CASE("Each name is listed once, while names are being removed", "[nfs]") {
  NfsRig rig;
  std::set<std::string> names{"a b", "line\nbreak", "\xff\xfe", std::string(255, 'x')};
  for (int i = 0; i < 1500; ++i) names.insert(std::to_string(i));
  for (const std::string& name : names) write_file(rig.top / name);
  must(rig.mount(rig.top).list(rig.root, [&](const nfs::Entry& entry) {
    REQUIRE((entry.file && names.erase(entry.name) == 1));
    fs::remove(rig.top / entry.name);
  }));
  CHECK(names.empty());
  CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.root, std::string(256, 'x')))) ==
        NFS3ERR_NAMETOOLONG);
  CHECK(status(rig.nfs().nfsproc3_readdir({AsOpaque{rig.root}, UINT64_MAX, 0, 4096})) ==
        NFS3ERR_BAD_COOKIE);
}

TEST_CASE("A change of a file's mode or content shows in the very next READ", "[nfs]") {
  NfsRig rig;
  write_file(rig.top / "file", text("old"));
  const nfs::Handle file = rig.handle_of("file");
  rig.caller.uid = 1234;
  Data sink(3);
  const auto read = [&] { return status(rig.nfs().nfsproc3_read({AsOpaque{file}, 0, 3}, sink)); };
  for (int i = 0; i < 3; ++i) CHECK(read() == NFS3_OK);
  write_file(rig.top / "file", text("new"));
  CHECK((read() == NFS3_OK && sink == text("new")));
  fs::permissions(rig.top / "file", fs::perms(0600));
  CHECK(read() == (geteuid() == 0 ? NFS3ERR_ACCES : NFS3_OK));
  rig.caller.uid = 0;
  CHECK(read() == NFS3_OK);
  rig.caller.uid = 1234;
  CHECK(read() == (geteuid() == 0 ? NFS3ERR_ACCES : NFS3_OK));
  rig.caller.uid = 0;
  fs::remove(rig.top / "file");
  CHECK(read() == NFS3ERR_STALE);
}

TEST_CASE("The three kinds of CREATE, and SETATTR's guard", "[nfs]") {
  NfsRig rig;
  const auto create = [&](createhow3 how) {
    return status(rig.nfs().nfsproc3_create({at(rig.root, "file"), how}));
  };
  CHECK(create({EXCLUSIVE, {.verf = 0xfedc'ba98'f654'3210}}) == NFS3_OK);
  rig.restart();
  CHECK(create({EXCLUSIVE, {.verf = 0xfedc'ba98'f654'3210}}) == NFS3_OK);
  CHECK(create({EXCLUSIVE, {.verf = 0xfedc'ba98'f654'3211}}) == NFS3ERR_EXIST);
  CHECK(create({GUARDED, {}}) == NFS3ERR_EXIST);
  write_file(rig.top / "file", text("data"));
  CHECK((create({UNCHECKED, {}}) == NFS3_OK && fs::file_size(rig.top / "file") == 4));
  u_quad_t zero = 0;
  sattr3 truncation{};
  truncation.size = &zero;
  nfstime3 wrong{1, 1};
  CHECK(status(rig.nfs().nfsproc3_setattr({AsOpaque{rig.handle_of("file")}, truncation, &wrong})) ==
        NFS3ERR_NOT_SYNC);
  CHECK(fs::file_size(rig.top / "file") == 4);
  CHECK((create({UNCHECKED, {truncation}}) == NFS3_OK && fs::file_size(rig.top / "file") == 0));
  CHECK(status(rig.nfs().nfsproc3_mknod({at(rig.root, "odd"), {NF3REG, {}}})) == NFS3ERR_BADTYPE);
  CHECK(status(rig.nfs().nfsproc3_mknod({at(rig.root, "pipe"), {NF3FIFO, {}}})) == NFS3_OK);
  CHECK(status(rig.nfs().nfsproc3_read({AsOpaque{rig.handle_of("pipe")}, 0, 0}, {})) ==
        NFS3ERR_INVAL);
}

TEST_CASE("Every change is flushed before its reply, and a failed flush fails the call", "[nfs]") {
  NfsRig rig;
  const nfs::Mount mount = rig.mount(rig.top);
  fs::create_directory(rig.top / "d");
  const nfs::Handle d = rig.handle_of("d");
  const int error = GENERATE(0, EIO, ENOSPC, EDQUOT, EROFS);
  write_file(rig.top / "f");
  const nfs::Handle f = rig.handle_of("f");
  std::mutex mutex;
  std::set<std::string> flushed;
  const FlushHook hook([&](const fs::path& path) {
    const std::scoped_lock lock(mutex);
    flushed.insert(path.lexically_relative(rig.top));
    return error;
  });
  const auto check = [&](const auto& outcome, const std::set<std::string>& expected) {
    const std::scoped_lock lock(mutex);
    if (error == 0) CHECK((outcome && flushed == expected));
    if (error != 0) CHECK(error_of(outcome).code == std::errc(error));
    flushed.clear();
  };
  check(mount.create(d, "g", 0644, nfs::IfExists::kKeep), {"d", "d/g"});
  check(mount.make_directory(d, "e"), {"d", "d/e"});
  check(mount.make_symlink(d, "l", std::string(4095, 't')), {"d"});
  check(mount.write(f, 0, text("one stable WRITE")), {"f"});
  check(mount.write(f, 0, noise(3 << 20)), {"f"});
  check(mount.set_attributes(f, {.size = 1}), {"f"});
  check(mount.rename(d, "g", rig.root, "h"), {"d", "."});
  check(mount.remove(rig.root, "h"), {"."});
  check(mount.remove_directory(d, "e"), {"d"});
  CHECK(must(mount.read_link(rig.handle_of("d/l"))) == std::string(4095, 't'));
}

TEST_CASE("A failed flush changes the verifier, and fails every write that it may have lost",
          "[nfs]") {
  NfsRig rig;
  write_file(rig.top / "file");
  const nfs::Handle file = rig.handle_of("file");
  const Data data = text("data");
  const auto first = rig.write(file, data, UNSTABLE);
  Gate gate;
  std::atomic<int> flushes = 0;
  // As the kernel does, this reports the error to one caller only.
  const FlushHook hook([&](const fs::path&) { return gate.pass(), flushes++ == 0 ? EIO : 0; });
  auto commit = status_later(rig.nfs().nfsproc3_commit({AsOpaque{file}, 0, 0}));
  gate.await(1);
  auto stable =
      status_later(rig.nfs().nfsproc3_write({AsOpaque{file}, 4, 4, FILE_SYNC, AsOpaque{data}}));
  for (int i = 0; i < 10'000 && fs::file_size(rig.top / "file") < 8; ++i) usleep(1000);
  CHECK(fs::file_size(rig.top / "file") == 8);
  gate.open();
  CHECK(commit.get() == NFS3ERR_IO);
  CHECK(stable.get() == NFS3ERR_IO);
  const auto later = must(rig.nfs().nfsproc3_commit({AsOpaque{file}, 0, 0}).wait());
  REQUIRE(later.results().status == NFS3_OK);
  CHECK(later.results().COMMIT3res_u.ok.verf != first.results().WRITE3res_u.ok.verf);
}

TEST_CASE("A hundred calls that wait for the disk delay no other call on their connection",
          "[nfs]") {
  NfsRig rig(GENERATE("iwarp", "tcp"));
  write_file(rig.top / "file", text("data"));
  const nfs::Handle file = rig.handle_of("file");
  Gate gate;
  const FlushHook hook([&](const fs::path&) { return gate.pass(), 0; });
  std::vector<std::future<nfsstat3>> slow(100);
  for (std::size_t i = 0; i < slow.size(); ++i) {
    CHECK(rig.getattr(file) == NFS3_OK);
    slow[i] = status_later(rig.nfs().nfsproc3_mkdir({at(rig.root, std::to_string(i)), {}}));
  }
  gate.await(100);
  Data sink(4);
  CHECK(status(rig.nfs().nfsproc3_read({AsOpaque{file}, 0, 4}, sink)) == NFS3_OK);
  CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.root, "file"))) == NFS3_OK);
  for (auto& each : slow)
    CHECK(each.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);
  gate.open();
  for (auto& each : slow) CHECK(each.get() == NFS3_OK);
}

}  // namespace
}  // namespace rdmarpc::test
