#include <sys/wait.h>

#include "tests/nfs/nfs_rig.h"
#include "tests/nfs/odd_server.h"

namespace rdmarpc::test {
namespace {

nfs::Mount mount_odd(const OddServer& server) {
  return must(nfs::Mount::open({server.url, "/odd/file"}));
}

TEST_CASE("The NFS client takes small limits, short transfers and replies without attributes",
          "[nfs]") {
  OddServer server(GENERATE("iwarp://127.0.0.1:0", "tcp://127.0.0.1:0"));
  const nfs::Mount mount = mount_odd(server);
  const nfs::Handle file = must(mount.find("/odd/file")).handle;
  const Data data = noise(GENERATE(0, 1, 3001, 10'000, 700'003));
  server.jukeboxes = 2;
  must(mount.write(file, 0, data));
  CHECK((server.disk == data));

  server.jukeboxes = 2;
  Data sink(data.size() + 50'000);
  CHECK(must(mount.read(file, 0, sink)) == data.size());
  CHECK((sink.part(0, data.size()) == data));
  for (const std::uint64_t hint : {0, 20'000, 1'000'000}) {
    Data whole;
    must(mount.read_to({file, {.size = hint}},
                       [&](Bytes more) { whole.insert(whole.end(), more.begin(), more.end()); }));
    CHECK((whole == data));
  }
  CHECK(error_of(mount.write(file, 1 << 30, text("x"))).code == std::errc::file_too_large);
}

TEST_CASE("The NFS client writes again what a restarted server has lost", "[nfs]") {
  OddServer server;
  server.most_bytes = 1 << 20;
  server.short_bytes = 900'000;
  const nfs::Mount mount = mount_odd(server);
  const nfs::Handle file = must(mount.find("file")).handle;
  const Data data = noise(GENERATE(5, 40 << 20));
  server.restarts = 3;
  nfs::Writer writer = mount.writer(file);
  Bytes rest = data;
  const auto source = [&](MutableBytes memory) {
    const std::size_t size = std::min(memory.size(), rest.size());
    std::memcpy(memory.data(), std::exchange(rest, rest.subspan(size)).data(), size);
    return size;
  };
  CHECK(must(writer.write_from(0, source)) == data.size());
  must(writer.commit());
  CHECK(server.restarts < 0);
  CHECK((server.disk == data));

  server.restarts = 1000;
  CHECK_THAT(error_of(mount.write(file, 0, text("x"))).message, ContainsSubstring("keeps losing"));
}

TEST_CASE("The NFS client refuses a server that makes no progress, or lists bad names", "[nfs]") {
  OddServer server;
  const nfs::Mount mount = mount_odd(server);
  const nfs::Handle file = must(mount.find("file")).handle;
  std::vector<std::string> seen;
  const auto list = [&] {
    return mount.list(mount.root(), [&](const nfs::Entry& entry) { seen.push_back(entry.name); });
  };
  server.names = {".", "..", "a", "b"};
  must(list());
  for (const std::string& bad :
       {std::string("../up"), std::string("/etc"), std::string(), std::string("a\0b", 3)}) {
    server.names = {bad};
    CHECK(error_of(list()).kind == ErrorKind::kProtocol);
  }
  server.names = {".", ".."};
  server.lists_for_ever = true;
  CHECK_THAT(error_of(list()).message, ContainsSubstring("in a loop"));
  CHECK(seen == std::vector<std::string>{"a", "b"});

  server.cache = noise(10);
  server.short_bytes = 0;
  Data sink(10);
  CHECK(error_of(mount.read(file, 0, sink)).kind == ErrorKind::kProtocol);
  CHECK(error_of(mount.write(file, 0, sink)).kind == ErrorKind::kProtocol);
}

TEST_CASE("Paths follow links as far as they stay in the export", "[nfs]") {
  const NfsRig rig;
  fs::create_directories(rig.top / "a/b");
  write_file(rig.top / "a/file");
  for (const auto& [name, target] : std::map<std::string, std::string>{{"near", "a/b"},
                                                                       {"a/far", rig.top / "near"},
                                                                       {"loop", "loop"},
                                                                       {"up", "../x"},
                                                                       {"out", "/etc"}}) {
    fs::create_symlink(target, rig.top / name);
  }
  const nfs::Mount mount = rig.mount(rig.top / "a/not/there");
  CHECK(mount.export_path() == rig.top);
  CHECK(must(mount.find((rig.top / "a//far/.././file").native())).handle ==
        rig.handle_of("a/file"));
  CHECK(must(mount.find((rig.base.path / "other/../export").native())).handle == rig.root);
  CHECK(must(mount.find("near/", nfs::LastLink::kKeep)).handle == rig.handle_of("a/b"));
  CHECK(error_of(mount.find("loop")).code == std::errc::too_many_symbolic_link_levels);
  CHECK(error_of(mount.find("a/file/")).code == std::errc::not_a_directory);
  for (const char* path : {"up", "out", "..", "/"})
    CHECK_THAT(error_of(mount.find(path)).message, ContainsSubstring("leads out"));
}

TEST_CASE("A file's URL has a percent-encoded path", "[nfs]") {
  const nfs::Location location = must(nfs::Location::parse("rdma://[::1]:7/a%20b/%3f%FF+?ird=4"));
  CHECK(location.server == "rdma://[::1]:7?ird=4");
  CHECK(location.path == "/a b/?\xff+");
  CHECK(nfs::Location::encode(location.path) == "/a%20b/%3F%FF%2B");
  for (const char* bad : {"", "/a", "tcp://h:1", "tcp://h?x=/a", "tcp://h/%", "tcp://h/%4",
                          "tcp://h/%4x", "tcp://h/%-1", "tcp://h/%00", "tcp://h/what?now"}) {
    CAPTURE(bad);
    CHECK(error_of(nfs::Location::parse(bad)).kind == ErrorKind::kInvalid);
  }
}

TEST_CASE("After fork(), the parent's mount fails at once, and a new one works", "[nfs]") {
  const NfsRig rig;
  const nfs::Mount mount = rig.mount(rig.top);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const Data data(3 << 20);
    const auto blames_fork = [](const auto& outcome) {
      return !outcome && outcome.error().code == std::errc::no_child_process;
    };
    if (!blames_fork(mount.stat(rig.root)) || !blames_fork(mount.write(rig.root, 0, data)))
      _exit(1);
    const Result<nfs::Mount> own = nfs::Mount::open({rig.url, rig.top});
    _exit(own && own->stat(rig.root) ? 0 : 2);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  must(mount.stat(rig.root));
}

}  // namespace
}  // namespace rdmarpc::test
