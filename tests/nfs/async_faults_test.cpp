// The asynchronous client's cache, deadlines and cancellation, and servers that lose its data.
#include <sys/wait.h>

#include <future>
#include <thread>

#include "tests/nfs/any_export.h"
#include "tests/nfs/odd_server.h"

namespace rdmarpc::test {
namespace {

using namespace std::chrono_literals;

template <typename T>
std::uint64_t calls_for(const nfs::AsyncMount& mount, nfs::Pending<T> operation) {
  const std::uint64_t before = mount.client().statistics().calls;
  must(std::move(operation).wait());
  return mount.client().statistics().calls - before;
}

TEST_CASE("The cache saves calls for as long as it is told to, and opening asks all the same") {
  const NfsRig rig;
  fs::create_directories(rig.top / "a/b");
  fs::create_symlink("a/b", rig.top / "link");
  write_file(rig.top / "a/b/file", noise(10));
  const auto connect = [&](const nfs::CacheOptions& cache) {
    nfs::AsyncMount mount = must(nfs::AsyncMount::connect({rig.url, rig.top}, {}, cache));
    CHECK(calls_for(mount, mount.find("link/file")) == 5);
    return mount;
  };
  Data buffer(10);
  nfs::AsyncMount mount = connect({.time = 1h});
  CHECK(calls_for(mount, mount.find("link/file")) == 0);
  CHECK(calls_for(mount, mount.open("link/file")) == 1);
  CHECK(calls_for(mount, mount.read_file("link/file", buffer)) == 2);
  mount = connect({.time = 1h, .revalidates_on_open = false});
  CHECK(calls_for(mount, mount.read_file("link/file", buffer)) == 1);
  write_file(rig.top / "a/b/file", noise(3000));
  CHECK((get(mount, "link/file") == noise(3000)));  // The cached size is only a hint.
  mount = connect({.time = {}});
  CHECK(calls_for(mount, mount.find("link/file")) == 5);
  mount = connect({.time = 20ms});
  std::this_thread::sleep_for(30ms);
  CHECK(calls_for(mount, mount.find("link/file")) == 5);

  const nfs::Mount blocking = rig.mount(rig.top);
  must(blocking.find("link/file"));
  CHECK(calls_for(blocking.async(), blocking.async().find("link/file")) == 5);
}

TEST_CASE("A full cache drops what was used least recently") {
  const NfsRig rig;
  for (int i = 0; i < 100; ++i) write_file(rig.top / std::to_string(i));
  const auto mount =
      must(nfs::AsyncMount::connect({rig.url, rig.top}, {}, {.time = 1h, .bytes = 10'000}));
  std::uint64_t calls = 0;
  for (int i = 1; i < 100; ++i)
    calls += calls_for(mount, mount.find("0")) + calls_for(mount, mount.find(std::to_string(i)));
  CHECK(calls == 100);
  CHECK(calls_for(mount, mount.find("99")) == 0);
  CHECK(calls_for(mount, mount.find("50")) == 1);
}

/// An OddServer that can be told to keep the calls of one procedure unanswered.
struct HoldingServer : OddServer {
  HoldingServer() {
    intercept = [this](Request& request) {
      if (request.procedure().number != holds) return false;
      const std::scoped_lock lock(mutex);
      held.push_back(std::move(request));
      return true;
    };
  }
  HoldingServer(const HoldingServer&) = delete;
  HoldingServer& operator=(const HoldingServer&) = delete;
  ~HoldingServer() { stop(); }

  std::atomic<std::uint32_t> holds = UINT32_MAX;
  std::mutex mutex;
  std::vector<Request> held;
};

TEST_CASE("An operation ends at its deadline, when it is cancelled, and with its mount") {
  HoldingServer server;
  server.cache = noise(100'000);
  EventLoop loop;
  std::optional mount =
      must(nfs::AsyncMount::connect({server.url, "/odd"}, {.client = {.loop = &loop}}));
  const nfs::OpenFile file = must(mount->open("file").wait());
  Data buffer(100'000);
  server.holds = NFSPROC3_READ;
  CHECK(error_of(file.read(0, buffer).timeout(50ms).wait()).kind == ErrorKind::kTimedOut);
  CHECK(error_of(mount->open("file").timeout(0s).wait()).kind == ErrorKind::kTimedOut);

  std::vector<ErrorKind> kinds;
  const auto start_read = [&] {
    nfs::Pending<std::size_t> read = file.read(0, buffer);
    const nfs::OperationId id = read.id();
    std::move(read).then([&](const Result<std::size_t>& size) {
      kinds.push_back(size ? ErrorKind::kInvalid : size.error().kind);
    });
    return id;
  };
  const nfs::OperationId first = start_read();
  loop.progress(10ms);
  mount->cancel(first);
  while (kinds.empty()) loop.progress(1s);
  start_read();
  mount->cancel(first);  // Its job may now be the second read's.
  for (int i = 0; i < 5; ++i) loop.progress(2ms);
  CHECK(kinds.size() == 1);
  mount.reset();
  CHECK(kinds == std::vector(2, ErrorKind::kCancelled));
  CHECK(error_of(file.read(0, buffer).wait()).kind == ErrorKind::kCancelled);
}

TEST_CASE("A deadline covers the waits for a busy server") {
  OddServer server;
  const auto mount = must(nfs::AsyncMount::connect({server.url, "/odd"}));
  const nfs::OpenFile file = must(mount.open("file").wait());
  server.jukeboxes = 1000;
  CHECK(error_of(file.write(0, text("x")).timeout(100ms).wait()).kind == ErrorKind::kTimedOut);
}

TEST_CASE("A callback never runs inside then(), and cannot wait") {
  const NfsRig rig;
  EventLoop loop;
  const auto mount =
      must(nfs::AsyncMount::connect({rig.url, rig.top}, {.client = {.loop = &loop}}));
  must(mount.find("").wait());
  std::optional<Error> refusal;
  mount.find("").then([&](const Result<nfs::File>&) { refusal = mount.find("").wait().error(); });
  CHECK_FALSE(refusal);
  while (!refusal) loop.progress(1s);
  CHECK(refusal->kind == ErrorKind::kInvalid);
}

TEST_CASE("Writing lost data again never undoes a later write, and no read misses it") {
  OddServer server;
  const auto mount = must(nfs::AsyncMount::connect({server.url, "/odd"}));
  const nfs::OpenFile file = must(mount.open("file").wait());
  const Data first = noise(9000, 1);
  const Data second = noise(10, 2);
  must(file.write_uncommitted(0, first).wait());
  server.restarts = 1;
  must((GENERATE(true, false) ? file.write(5000, second) : file.write_uncommitted(5000, second))
           .wait());
  server.restarts = 1;
  Data back(9000);
  must(file.read(0, back).wait());
  must(file.close().wait());
  const Data wanted = first.part(0, 5000) + second + first.part(5010);
  CHECK((back == wanted && server.disk == wanted));
}

TEST_CASE("A commit that was interrupted can be repeated, and one that failed stays failed") {
  HoldingServer server;
  const auto mount = must(nfs::AsyncMount::connect({server.url, "/odd"}));
  const nfs::OpenFile file = must(mount.open("file").wait());
  const Data data = noise(5000);
  must(file.write_uncommitted(0, data).wait());
  server.holds = NFSPROC3_COMMIT;
  std::promise<Result<>> commit;
  file.commit().timeout(300ms).then(
      [&](Result<> outcome) { commit.set_value(std::move(outcome)); });
  CHECK(code_of(file.close()) == std::errc::device_or_resource_busy);
  CHECK(error_of(commit.get_future().get()).kind == ErrorKind::kTimedOut);
  server.holds = UINT32_MAX;
  server.restarts = 1;
  must(file.commit().wait());
  CHECK((server.disk == data));

  must(file.write_uncommitted(0, data).wait());
  server.restarts = 1000;
  CHECK(code_of(file.commit()) == std::errc::io_error);
  server.restarts = 0;
  CHECK(code_of(file.write(0, data)) == std::errc::io_error);
  CHECK(code_of(file.close()) == std::errc::io_error);
}

TEST_CASE("A close that is cancelled before it starts lets go of the data all the same") {
  OddServer server;
  server.restarts = 1;
  const auto mount = must(nfs::AsyncMount::connect({server.url, "/odd"}));
  const nfs::OpenFile file = must(mount.open("file").wait());
  must(file.write_uncommitted(0, noise(5000)).wait());
  nfs::Pending<> close = file.close();
  mount.cancel(close.id());
  const Error error = error_of(std::move(close).wait());
  CHECK(error.kind == ErrorKind::kCancelled);
  CHECK(code_of(file.commit()) == std::errc::bad_file_descriptor);
}

TEST_CASE("A COMMIT goes where its WRITEs went, or they are written again") {
  // They have the same verifier, so only the address tells their WRITEs apart.
  std::array<std::optional<OddServer>, 2> servers;
  for (std::optional<OddServer>& server : servers) server.emplace();
  const auto mount = must(nfs::AsyncMount::connect(
      {servers[0]->url + ',' + servers[1]->url.substr(std::strlen("iwarp://")), "/odd"}));
  const nfs::OpenFile file = must(mount.open("file").wait());
  const Data data = noise(400'000);
  const auto have_calls = [](const AddressStatus& address) { return address.calls > 20; };
  do {
    must(file.commit().wait());
    must(file.write_uncommitted(0, data).wait());
  } while (!std::ranges::all_of(mount.client().addresses(), have_calls));
  if (GENERATE(true, false)) servers[1].reset();
  must(file.close().wait());
  Data on_disks(data.size());
  for (const std::optional<OddServer>& server : servers) {
    for (std::size_t i = 0; server && i < server->disk.size(); ++i) on_disks[i] |= server->disk[i];
  }
  CHECK((on_disks == data));
}

TEST_CASE("Servers that do not share their file handles are refused when they are mounted") {
  const NfsRig first;
  const NfsRig second("iwarp",
                      [&](NfsRig& rig) { rig.top = rig.config.exports[0].path = first.top; });
  const std::string both = first.url + ',' + second.url.substr(std::strlen("iwarp://"));
  CHECK_THAT(error_of(nfs::AsyncMount::connect({both, first.top})).message,
             ContainsSubstring("the same handle-key"));
}

TEST_CASE("In a child of fork() the parent's mount fails at once, and a new one works") {
  NfsRig rig;
  rig.put("file", noise(10));
  const auto mount = must(nfs::AsyncMount::connect({rig.url, rig.top}));
  const nfs::OpenFile file = must(mount.open("file").wait());
  const pid_t child = fork();
  if (child == 0) {
    Data buffer(10);
    const Result<std::size_t> inherited = file.read(0, buffer).wait();
    const auto own = nfs::AsyncMount::connect({rig.url, rig.top});
    _exit(!inherited && inherited.error().code == std::errc::no_child_process && own &&
                  own->read_file("file", buffer).wait() && buffer == noise(10)
              ? 0
              : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK((get(mount, "file") == noise(10)));
}

}  // namespace
}  // namespace rdmarpc::test
