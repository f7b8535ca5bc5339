// What the server promises to a FileSystem, and what it makes of one that misbehaves.
#include <future>

#include "tests/nfs/deferring_fs.h"
#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

/// An empty root, whose reads are the test's.
class ScriptedFs final : public nfs::FileSystem {
 public:
  using Read = std::function<int(nfs::Operation&, nfs::ReadResult&)>;
  explicit ScriptedFs(Read script) : script_(std::move(script)) {}

  [[nodiscard]] nfs::FileId root() const override { return {1}; }
  [[nodiscard]] bool tries_without_waiting(nfs::Method method) const override {
    return method == nfs::Method::kRead;
  }
  int get_attributes(nfs::Operation& /*op*/, const nfs::FileId& /*file*/,
                     nfs::Metadata& result) override {
    result.type = nfs::FileType::kDirectory;
    return 0;
  }
  int look_up(nfs::Operation& op, const nfs::Name& /*name*/, nfs::LookUpResult& /*out*/) override {
    const nfs::Completion dropped = op.later();
    return 0;
  }
  int list(nfs::Operation& /*op*/, const nfs::FileId& /*directory*/, std::uint64_t /*cookie*/,
           nfs::Listing& result) override {
    result.at_end = true;
    return 0;
  }
  int read(nfs::Operation& op, const nfs::FileId& /*file*/, std::uint64_t /*offset*/,
           std::size_t /*count*/, nfs::ReadResult& result) override {
    return script_(op, result);
  }

 private:
  Read script_;
};

struct ScriptedRig : NfsRig {
  explicit ScriptedRig(const ScriptedFs::Read& script)
      : NfsRig("iwarp", [&](NfsRig& it) { it.files = std::make_shared<ScriptedFs>(script); }) {}
  nfsstat3 read() { return status(nfs().nfsproc3_read({AsOpaque{root}, 0, 8}, sink)); }
  Data sink = Data(8);
};

TEST_CASE("A method that would have to wait on the loop is called again on a worker", "[nfs]") {
  std::vector<std::pair<bool, std::thread::id>> tries;
  ScriptedRig rig([&](nfs::Operation& op, nfs::ReadResult& /*result*/) {
    tries.emplace_back(op.may_wait, std::this_thread::get_id());
    return EAGAIN;
  });
  CHECK(rig.read() == NFS3ERR_JUKEBOX);
  REQUIRE(tries.size() == 2);
  CHECK((!tries[0].first && tries[1].first && tries[0].second != tries[1].second));
}

TEST_CASE("A file system's own memory is sent, and then released", "[nfs]") {
  const Data content = text("own data");
  std::promise<void> released;
  ScriptedRig rig([&](nfs::Operation& op, nfs::ReadResult& result) {
    op.on_release([&] { released.set_value(); });
    result.data = content;
    return 0;
  });
  CHECK((rig.read() == NFS3_OK && rig.sink == content));
  CHECK(released.get_future().wait_for(std::chrono::seconds(30)) == std::future_status::ready);
}

TEST_CASE("A file system outlives its export until its last reply has gone", "[nfs]") {
  std::promise<nfs::Completion> kept;
  std::promise<bool> was_alive;
  std::weak_ptr<nfs::FileSystem> files;
  ScriptedRig rig([&](nfs::Operation& op, nfs::ReadResult& /*result*/) {
    op.on_release([&] { was_alive.set_value(!files.expired()); });
    kept.set_value(op.later());
    return 0;
  });
  files = std::exchange(rig.files, nullptr);
  rig.nfs().nfsproc3_read({AsOpaque{rig.root}, 0, 8}, rig.sink).then([](const auto&) {});
  nfs::Completion done = kept.get_future().get();
  rig.serve_nothing();
  done(0);
  CHECK(was_alive.get_future().get());
}

TEST_CASE("A relative path is no export's", "[nfs]") {
  ScriptedRig rig(nullptr);
  Call mount = rig.client->prepare({nfs::kMountProgram, 3, 1}, rig.caller);
  mount.args().string(GENERATE("", "below"));
  const Reply reply = must(rig.client->call(std::move(mount)));
  CHECK(reply.results().u32() == NFS3ERR_ACCES);
}

TEST_CASE("A method may complete before it returns, or after the server has gone", "[nfs]") {
  std::promise<nfs::Completion> kept;
  bool is_first = true;
  ScriptedRig rig([&](nfs::Operation& op, nfs::ReadResult& /*result*/) {
    nfs::Completion done = op.later();
    if (std::exchange(is_first, false)) {
      std::async(std::launch::async, [&] { done(EDQUOT); }).get();
    } else {
      kept.set_value(std::move(done));
    }
    return 0;
  });
  CHECK(rig.read() == NFS3ERR_DQUOT);
  rig.nfs().nfsproc3_read({AsOpaque{rig.root}, 0, 8}, rig.sink).then([](const auto&) {});
  nfs::Completion late = kept.get_future().get();
  rig.stop();
  late(0);
  CHECK(rig.files.use_count() == 1);
}

TEST_CASE("A file system that throws, never answers or sends too much gives an error", "[nfs]") {
  const Data too_much(9);
  int turn = 0;
  ScriptedRig rig([&](nfs::Operation& op, nfs::ReadResult& result) {
    if (++turn == 1) throw std::runtime_error("a fault");
    if (turn == 2) throw std::bad_alloc();
    if (turn == 3) std::ignore = op.later();
    result.data = too_much;
    return 0;
  });
  for (const nfsstat3 expected : {NFS3ERR_IO, NFS3ERR_JUKEBOX, NFS3ERR_IO, NFS3ERR_SERVERFAULT}) {
    CHECK(rig.read() == expected);
  }
  CHECK(status(rig.nfs().nfsproc3_mkdir({at(rig.root, "new"), {}})) == NFS3ERR_NOTSUPP);
  Call mount = rig.client->prepare({nfs::kMountProgram, 3, 1}, rig.caller);
  mount.args().string((rig.top / "below").native());
  const Reply reply = must(rig.client->call(std::move(mount)));
  CHECK(reply.results().u32() == NFS3ERR_IO);
}

TEST_CASE("An export that cannot be served is named", "[nfs]") {
  Server server;
  const nfs::Service service(server, nfs::HandleKey::random());
  const auto files = std::make_shared<ScriptedFs>(nullptr);
  CHECK_THROWS_WITH(service.prepare({{{"/a"}}}),
                    ContainsSubstring("\"/a\": it has no file system"));
  CHECK_THROWS_WITH(service.prepare({{{"a"}, files}}), ContainsSubstring("start with '/'"));
  CHECK_THROWS_WITH(
      service.prepare({{{"/a"}, files}, {{"/a"}, std::make_shared<DeferringFs>(files)}}),
      ContainsSubstring("two file systems"));
}

}  // namespace
}  // namespace rdmarpc::test
