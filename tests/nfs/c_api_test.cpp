#include <fcntl.h>
#include <rdmarpc/rdmarpc_nfs.h>
#include <sys/stat.h>

#include <set>

#include "tests/nfs/any_export.h"
#include "tests/nfs/odd_server.h"

// As in C, the fields that an initializer leaves out are zero.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace rdmarpc::test {
namespace {

class CMount {
 public:
  explicit CMount(const std::string& url, rdmarpc_loop* loop = nullptr) {
    const rdmarpc_client_options client{.size = sizeof client, .loop = loop};
    const rdmarpc_nfs_options options{.size = sizeof options, .client = &client};
    nfs.reset(rdmarpc_nfs_mount(url.c_str(), &options, &done.error));
    if (!nfs) FAIL(done.error.message);
  }
  std::int64_t run(const rdmarpc_nfs_op& op) { return rdmarpc_nfs_run(nfs.get(), &op, &done); }

  std::unique_ptr<rdmarpc_nfs, decltype(&rdmarpc_nfs_unmount)> nfs{nullptr, rdmarpc_nfs_unmount};
  rdmarpc_nfs_done done{};
};

TEST_CASE("From C, every operation can be run and waited for", "[any-server]") {
  const AnyExport server;
  CMount c(server.url());
  CHECK(c.run({.opcode = RDMARPC_NFS_MKDIR, .path = "d"}) == 0);
  CHECK(c.done.stat.mode == (S_IFDIR | 0755));
  CHECK(c.run({.opcode = RDMARPC_NFS_OPEN, .flags = RDMARPC_NFS_EXCLUSIVE, .path = "d/f"}) == 0);
  rdmarpc_nfs_file* const file = c.done.file;
  Data data = noise(9000);
  const std::array<iovec, 2> pieces{{{&data[10], 90}, {&data[100], 8900}}};
  CHECK(c.run({.opcode = RDMARPC_NFS_WRITE, .file = file, .buffer = data.data(), .size = 10}) ==
        10);
  CHECK(c.run({.opcode = RDMARPC_NFS_WRITE_UNCOMMITTED,
               .file = file,
               .offset = 10,
               .pieces = pieces.data(),
               .piece_count = 2}) == 8990);
  CHECK(c.run({.opcode = RDMARPC_NFS_COMMIT, .file = file}) == 0);
  Data back(10'000);
  CHECK(
      c.run(
          {.opcode = RDMARPC_NFS_READ, .file = file, .buffer = back.data(), .size = back.size()}) ==
      9000);
  CHECK((back.part(0, 9000) == data));
  CHECK(c.run({.opcode = RDMARPC_NFS_CLOSE, .file = file}) == 0);

  const rdmarpc_nfs_stat wanted{.mode = 0600, .size = 5, .modified_ns = 7'000'000'001};
  CHECK(c.run({.opcode = RDMARPC_NFS_SET_STAT,
               .flags = RDMARPC_NFS_SET_MODE | RDMARPC_NFS_SET_MODIFIED,
               .path = "d/f",
               .stat = &wanted}) == 0);
  CHECK(c.run({.opcode = RDMARPC_NFS_LINK, .path = "d/f", .other = "d/g"}) == 0);
  CHECK(c.run({.opcode = RDMARPC_NFS_RENAME, .path = "d/g", .other = "d/h"}) == 0);
  CHECK(c.run({.opcode = RDMARPC_NFS_SYMLINK, .path = "s", .other = "d/h"}) == 0);
  CHECK(c.run({.opcode = RDMARPC_NFS_SET_STAT,
               .flags = RDMARPC_NFS_SET_SIZE | RDMARPC_NFS_NO_FOLLOW,
               .path = "s",
               .stat = &wanted}) == -EINVAL);
  CHECK(c.run({.opcode = RDMARPC_NFS_STAT, .path = "s"}) == 0);
  CHECK((c.done.stat.mode == (S_IFREG | 0600) && c.done.stat.size == 9000 &&
         c.done.stat.links == 2 && c.done.stat.modified_ns == wanted.modified_ns));
  CHECK(c.run({.opcode = RDMARPC_NFS_STAT, .flags = RDMARPC_NFS_NO_FOLLOW, .path = "s"}) == 0);
  CHECK(S_ISLNK(c.done.stat.mode));
  std::array<char, 4> target{};
  CHECK(c.run({.opcode = RDMARPC_NFS_READLINK, .path = "s", .buffer = target.data(), .size = 3}) ==
        -ERANGE);
  CHECK(c.run({.opcode = RDMARPC_NFS_READLINK, .path = "s", .buffer = target.data(), .size = 4}) ==
        3);
  CHECK(std::string(target.data()) == "d/h");
  REQUIRE(c.run({.opcode = RDMARPC_NFS_LIST, .path = "d"}) == 2);
  CHECK(std::set<std::string>{c.done.entries[0].name, c.done.entries[1].name} ==
        std::set<std::string>{"f", "h"});
  CHECK(c.done.entries[1].stat.size == 9000);
  std::free(c.done.entries);
  CHECK(c.run({.opcode = RDMARPC_NFS_OPEN, .flags = O_CREAT, .path = "new"}) == -EINVAL);
  CHECK(c.run({.opcode = RDMARPC_NFS_RMDIR, .path = "d"}) == -ENOTEMPTY);
  CHECK(c.run({.opcode = RDMARPC_NFS_REMOVE, .path = "d/f"}) == 0);
  CHECK(c.run({.opcode = RDMARPC_NFS_OPEN, .path = "d/f"}) == -ENOENT);
  CHECK_THAT(c.done.error.message, ContainsSubstring("No such file"));
  CHECK(c.run({.opcode = RDMARPC_NFS_OPEN, .path = "d/h"}) == 0);  // Unmounting frees it.
}

TEST_CASE("From C, a batch goes in one call, and a bad operation fails alone", "[any-server]") {
  const AnyExport server;
  const Data data = noise(3000);
  put(server.connect(), "file", data);
  const std::unique_ptr<rdmarpc_loop, decltype(&rdmarpc_loop_destroy)> loop(
      GENERATE(true, false) ? rdmarpc_loop_create(nullptr) : nullptr, rdmarpc_loop_destroy);
  const CMount c(server.url(), loop.get());
  std::vector buffers(40, Data(3000));
  std::vector<rdmarpc_nfs_op> ops(buffers.size());
  for (std::size_t i = 0; i < ops.size(); ++i)
    ops[i] = {.opcode = RDMARPC_NFS_READ_FILE,
              .tag = i,
              .path = "file",
              .buffer = buffers[i].data(),
              .size = 3000};
  ops[0].opcode = 99;
  ops[1].path = nullptr;
  ops[2].opcode = RDMARPC_NFS_READ;
  std::vector<rdmarpc_nfs_done> done(50);
  CHECK(rdmarpc_nfs_exchange(c.nfs.get(), ops.data(), 40, done.data(), 11, 10, -1, nullptr) == -1);
  REQUIRE(rdmarpc_nfs_exchange(c.nfs.get(), ops.data(), 40, done.data(), 10, 10, -1, nullptr) ==
          10);
  REQUIRE(rdmarpc_nfs_exchange(c.nfs.get(), nullptr, 0, &done[10], 40, 40, -1, nullptr) == 30);
  std::set<std::uint64_t> tags;
  for (const rdmarpc_nfs_done& each : std::span(done).first(40)) {
    CHECK(tags.insert(each.tag).second);
    CHECK(each.result == (each.tag < 3 ? -EINVAL : 3000));
    CHECK((each.tag < 3 || buffers.at(each.tag) == data));
  }
  CHECK(rdmarpc_nfs_exchange(c.nfs.get(), nullptr, 0, done.data(), 1, 1, -1, nullptr) == 0);
}

TEST_CASE("From C, an operation has a deadline, a tag to cancel it by, and a callback") {
  OddServer server;
  std::vector<Request> held;
  CMount c(server.url + "/odd");
  server.intercept = [&](Request& request) {
    held.push_back(std::move(request));
    return true;
  };
  CHECK(c.run({.opcode = RDMARPC_NFS_STAT, .path = "file", .timeout_ms = 20}) == -ETIMEDOUT);
  const rdmarpc_nfs_op op{.opcode = RDMARPC_NFS_STAT, .tag = 7, .path = "file"};
  CHECK(rdmarpc_nfs_exchange(c.nfs.get(), &op, 1, &c.done, 1, 1, 20, nullptr) == 0);
  rdmarpc_nfs_cancel(c.nfs.get(), 7);
  CHECK(rdmarpc_nfs_exchange(c.nfs.get(), nullptr, 0, &c.done, 1, 1, -1, nullptr) == 1);
  CHECK((c.done.tag == 7 && c.done.result == -ECANCELED));

  std::int64_t result = 0;
  const auto note = [](void* context, const rdmarpc_nfs_done* done) {
    *static_cast<std::int64_t*>(context) = done->result;
  };
  CHECK(rdmarpc_nfs_start(c.nfs.get(), &op, note, &result, nullptr));
  c.nfs.reset();
  CHECK(result == -ECANCELED);
  server.stop();
}

}  // namespace
}  // namespace rdmarpc::test
