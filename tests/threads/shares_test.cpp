// One export's disk is stuck or slow, and the others go on.
#include <atomic>
#include <ranges>
#include <thread>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

using namespace std::chrono_literals;

/// Three exports on another disk, beside the rig's own. Their flushes wait for thaw().
class FrozenRig {
 public:
  explicit FrozenRig(const std::string& scheme)
      : rig(scheme, [this](NfsRig& it) {
          it.options = {.threads = 2,
                        .workers = 32,
                        .credits = 16,
                        .memory_bytes = 64 << 20,
                        .log =
                            [this](LogLevel /*level*/, std::string_view line) {
                              const std::scoped_lock lock(mutex_);
                              log_.append(line).append("\n");
                            },
                        .spread = Spread::kByLoad};
          for (const char* name : {"frozen-1", "frozen-2", "frozen-3"}) {
            fs::create_directory(disk.path / name);
            it.config.exports.push_back(
                {.path = disk.path / name, .squash = config::Squash::kNone});
          }
        }) {
    rig.service().set_limits({32, 16, 64 << 20, 1s});
  }
  FrozenRig(const FrozenRig&) = delete;
  FrozenRig& operator=(const FrozenRig&) = delete;
  ~FrozenRig() { thaw(); }

  /// Sends stable WRITEs, each to a file of its own, and counts their statuses.
  void write_to(const std::string& name, int count, Bytes data) {
    const nfs::Mount mount = rig.mount(disk.path / name);
    const std::size_t earlier = handles_.size();
    for (int i = 0; i < count; ++i) {
      write_file(disk.path / name / std::to_string(i));
      handles_.push_back(must(mount.find(std::to_string(i))).handle);
    }
    for (const nfs::Handle& file : handles_ | std::views::drop(earlier)) {
      rig.nfs()
          .nfsproc3_write(
              {AsOpaque{file}, 0, static_cast<unsigned>(data.size()), FILE_SYNC, AsOpaque{data}})
          .then([this](const Result<TypedReply<WRITE3res>>& reply) {
            if (reply && reply->results().status == NFS3_OK) ++done;
            if (reply && reply->results().status == NFS3ERR_JUKEBOX) ++refused;
          });
    }
  }
  void thaw() { is_frozen_ = false; }
  std::string log() {
    const std::scoped_lock lock(mutex_);
    return log_;
  }

  TemporaryDirectory disk{"/dev/shm"};
  std::atomic<int> done = 0;
  std::atomic<int> refused = 0;
  std::atomic<std::chrono::milliseconds> flush_time = 0ms;

 private:
  std::mutex mutex_;
  std::string log_;
  std::deque<nfs::Handle> handles_;
  std::atomic<bool> is_frozen_ = true;
  FlushHook hook_{[this](const fs::path& path) {
    while (is_frozen_ && path.native().find("frozen") != std::string::npos)
      std::this_thread::sleep_for(5ms);
    std::this_thread::sleep_for(flush_time.load());
    return 0;
  }};

 public:
  NfsRig rig;  ///< Last, so that it stops first.
};

void expect_soon(const std::function<bool()>& condition) {
  for (int i = 0; i < 6000 && !condition(); ++i) std::this_thread::sleep_for(10ms);
  REQUIRE(condition());
}

TEST_CASE("Stuck exports leave a connection credits and memory, and what is refused has not run") {
  // Half of the credits, and then a quarter; or the same of a connection's 5 MiB.
  const auto [scheme, size, first, second] = GENERATE(
      table<std::string, std::size_t, int, int>({{"iwarp", 8, 8, 4}, {"tcp", 1 << 19, 5, 3}}));
  const Data data = noise(size);
  FrozenRig frozen(scheme);
  NfsRig& rig = frozen.rig;
  rig.put("file");
  const nfs::Handle third = rig.mount(frozen.disk.path / "frozen-3").root();
  frozen.write_to("frozen-1", 20, data);
  expect_soon([&, first = first] { return frozen.refused == 20 - first; });
  frozen.write_to("frozen-2", 20, data);
  expect_soon([&, all = first + second] { return frozen.refused == 40 - all; });
  if (size == 8) {  // The disk has its three quarters, so not even a first call starts.
    CHECK(rig.getattr(third) == NFS3ERR_JUKEBOX);
  }

  rig.write(rig.handle_of("file"), Bytes(data).first(size / 2), FILE_SYNC);
  const std::vector<nfs::ExportStatus> exports = rig.service().status();
  CHECK((!exports[0].is_stalled && exports[1].is_stalled && exports[2].is_stalled));
  CHECK(exports[1].calls_running == static_cast<std::uint32_t>(first));
  CHECK(exports[1].errors.at("NFS3ERR_JUKEBOX") == static_cast<std::uint64_t>(20 - first));
  CHECK_THAT(frozen.log(),
             ContainsSubstring("a disk is stuck") && ContainsSubstring(" s: write of \"") &&
                 ContainsSubstring("\" by user " + std::to_string(geteuid()) +
                                   " at 127.0.0.1, in \"" + exports[1].path + "\" on "));
  CHECK(frozen.done == 0);
  frozen.thaw();
  expect_soon([&, all = first + second] { return frozen.done == all; });
  CHECK(std::ranges::count(fs::directory_iterator(frozen.disk.path / "frozen-1"), size,
                           [](const fs::path& file) { return fs::file_size(file); }) == first);
  CHECK(rig.service().status()[1].clients.at("127.0.0.1").written_bytes == first * size);
  expect_soon([&] { return frozen.log().find("answers again") != std::string::npos; });
}

TEST_CASE("On RDMA, the data of a WRITE that is turned away is not fetched") {
  const Data data = noise(1 << 20);
  FrozenRig frozen("iwarp");
  NfsRig& rig = frozen.rig;
  const nfs::Handle root = rig.mount(frozen.disk.path / "frozen-1").root();
  frozen.write_to("frozen-1", 4, data);
  expect_soon([&] { return frozen.refused == 1; });
  const std::uint64_t reads = rig.server->statistics().transport.reads;
  for (int i = 0; i < 40; ++i) {
    REQUIRE(status(rig.nfs().nfsproc3_write(
                {AsOpaque{root}, 0, 1 << 20, UNSTABLE, AsOpaque{data}})) == NFS3ERR_JUKEBOX);
  }
  CHECK(rig.server->statistics().transport.reads == reads);
  CHECK(rig.getattr(root) == NFS3_OK);
  frozen.thaw();
  expect_soon([&] { return frozen.done == 3; });
  CHECK(status(rig.nfs().nfsproc3_write({AsOpaque{root}, 0, 1 << 20, UNSTABLE, AsOpaque{data}})) ==
        NFS3ERR_ISDIR);
}

TEST_CASE("A disk that is only slow turns no call away") {
  const Data data = noise(8);
  FrozenRig slow("tcp");
  slow.rig.service().set_limits({32, 2, 64 << 20, 1s});  // One call runs at a time, and 15 wait.
  slow.flush_time = 180ms;
  slow.thaw();
  slow.write_to("frozen-1", 16, data);
  expect_soon([&] { return slow.done + slow.refused == 16; });
  CHECK(slow.refused == 0);
  slow.flush_time = 0ms;
}

}  // namespace
}  // namespace rdmarpc::test
