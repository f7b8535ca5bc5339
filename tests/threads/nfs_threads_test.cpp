// The NFS server with everything happening at once.
#include <future>
#include <thread>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

using namespace std::chrono_literals;

/// Catch2's assertions are for one thread, so the others throw.
void insist(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

/// Each function is one round of a client's work, for a thread and a connection of its own.
struct NfsWork {
  const nfs::Mount mount;
  const std::string name;

  /// Every reader has the same file, which stays open.
  void read(const Data& content) const {
    const nfs::Handle file = mount.find("shared").value().handle;
    Data sink(content.size());
    for (int i = 0; i < 8; ++i) {
      insist(mount.read(file, 0, sink).value() == content.size() && sink == content,
             "a wrong READ");
    }
  }

  /// Unstable WRITEs and COMMITs, to a file that all writers share and to one of many others.
  void write(std::size_t writer, int round) const {
    const Data data = noise(5000, round);
    const std::string own = name + "-" + std::to_string(round % 40);
    for (const std::string& target : {std::string("log"), own}) {
      const nfs::Handle file =
          mount.create(mount.root(), target, 0644, nfs::IfExists::kKeep).value().handle;
      const std::uint64_t offset = 2 * writer * data.size();
      nfs::Writer pipeline = mount.writer(file);
      for (const std::uint64_t place : {offset, offset + data.size()})
        pipeline.write(place, data).value();
      pipeline.commit().value();
      Data sink(data.size());
      insist(mount.read(file, offset, sink).value() == data.size() && sink == data, "a lost WRITE");
    }
  }

  void change_names() const {
    const nfs::Handle& root = mount.root();
    const nfs::Handle directory = mount.make_directory(root, name).value().handle;
    const nfs::Handle file = mount.create(directory, "file").value().handle;
    mount.write(file, 0, text("data")).value();
    mount.make_symlink(directory, "link", "file").value();
    mount.rename(root, name, root, name + "-moved").value();
    mount.set_attributes(file, {.mode = 0600, .size = 2}).value();
    mount.rename(directory, "link", directory, "file").value();
    insist(!mount.stat(file), "a replaced file is not stale");
    mount.remove(directory, "file").value();
    mount.remove_directory(root, name + "-moved").value();
  }

  void list() const {
    bool seen = false;
    mount
        .list(mount.root(), [&](const nfs::Entry& entry) { seen = seen || entry.name == "shared"; })
        .value();
    insist(seen, "a name was not listed");
  }
};

TEST_CASE("The NFS server reads, writes, renames, closes files and reloads at once", "[nfs]") {
  const Finding finding = GENERATE(Finding::kOpensHandles, Finding::kSearches);
  NfsRig rig("iwarp", [](NfsRig& it) {
    it.options = {.threads = 2, .workers = 16, .spread = Spread::kByLoad};
  });
  rig.reopen_exports(finding);
  const std::array urls{rig.url, must(rig.server->listen("tcp://[::1]:0"))};
  const Data content = noise(20'000);
  write_file(rig.top / "shared", content);
  // A low limit makes calls close each other's files, as well as the thread that closes idle ones.
  const LowerLimit limit(RLIMIT_NOFILE, 512);

  const auto end = std::chrono::steady_clock::now() + 4s;  // Files are idle after 2 s.
  std::vector<std::future<void>> clients;
  const auto start = [&](auto round) {
    const std::size_t index = clients.size();
    const nfs::Mount mount = must(nfs::Mount::open({urls.at(index % 2), rig.top}));
    clients.push_back(std::async(std::launch::async, [=] {
      const NfsWork work{mount, "client" + std::to_string(index)};
      for (int count = 0; count < 5 || std::chrono::steady_clock::now() < end; ++count) {
        round(work, index, count);
      }
    }));
  };
  for (int i = 0; i < 3; ++i) {
    start([&](const NfsWork& work, std::size_t, int) { work.read(content); });
    start([](const NfsWork& work, std::size_t index, int count) { work.write(index, count); });
    start([](const NfsWork& work, std::size_t, int) { work.change_names(); });
  }
  start([](const NfsWork& work, std::size_t, int) { work.list(); });

  for (int count = 0; std::chrono::steady_clock::now() < end; ++count) {
    rig.config.exports.front().anonymous_uid = count;
    rig.reload();
    // A file that is written and left, and one that vanishes and so starts a search.
    const std::string name = "local" + std::to_string(count);
    write_file(rig.top / name);
    const nfs::Handle file = rig.handle_of(name);
    rig.write(file, content, UNSTABLE);
    if (count % 2 == 0) fs::remove(rig.top / name);
    CHECK(rig.getattr(file) == (count % 2 == 0 ? NFS3ERR_STALE : NFS3_OK));
    std::this_thread::sleep_for(50ms);
  }
  for (std::future<void>& client : clients) CHECK_NOTHROW(client.get());
}

TEST_CASE("A file system that answers from its own thread serves many clients", "[nfs]") {
  NfsRig rig(Storage::kDeferring);
  const Data content = noise(20'000);
  rig.put("shared", content);
  std::vector<std::future<void>> clients;
  clients.reserve(4);
  for (std::size_t index = 0; index < 4; ++index) {
    clients.push_back(std::async(std::launch::async, [&, index] {
      const NfsWork work{nfs::Mount::open({rig.url, rig.top}).value(), std::to_string(index)};
      for (int round = 0; round < 10; ++round) {
        work.read(content);
        work.write(index, round);
        work.change_names();
        work.list();
      }
    }));
  }
  for (std::future<void>& client : clients) CHECK_NOTHROW(client.get());
}

}  // namespace
}  // namespace rdmarpc::test
