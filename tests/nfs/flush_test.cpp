// What the POSIX tree flushes, and when.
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

TEST_CASE("Changes that come during a flush share the next one, and its outcome", "[nfs]") {
  NfsRig rig;
  const int failing = GENERATE(0, 1, 2);
  Gate gate;
  std::atomic<int> flushes = 0;
  const FlushHook hook(
      [&](const fs::path&) { return gate.pass(), ++flushes == failing ? EIO : 0; });
  for (int i = 0; i < 10; ++i) write_file(rig.top / std::to_string(i));
  std::vector<std::future<nfsstat3>> removals;
  for (int i = 0; i < 10; ++i) {
    removals.push_back(status_later(rig.nfs().nfsproc3_remove(at(rig.root, std::to_string(i)))));
    gate.await(1);
  }
  for (int i = 0; i < 10'000 && !fs::is_empty(rig.top); ++i) usleep(1000);
  usleep(500'000);  // From its removal, each worker goes straight to its flush.
  gate.open();
  CHECK(removals[0].get() == (failing == 1 ? NFS3ERR_IO : NFS3_OK));
  for (auto& removal : std::span(removals).subspan(1))
    CHECK(removal.get() == (failing == 0 ? NFS3_OK : NFS3ERR_IO));
  CHECK(flushes == (failing == 1 ? 1 : 2));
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
