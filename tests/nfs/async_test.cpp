// The asynchronous client, as any server must bear it. tests/programs/any_server.sh runs these
// against those that we did not write.
#include <rdmarpc/task.h>

#include "tests/nfs/any_export.h"

namespace rdmarpc::test {
namespace {

using namespace std::chrono_literals;
using std::errc;

template <typename Piece>
std::vector<Piece> cut(Piece whole, std::size_t most) {
  std::vector<Piece> pieces;
  for (std::minstd_rand random; !whole.empty(); whole = whole.subspan(pieces.back().size()))
    pieces.push_back(whole.first(std::min<std::size_t>(whole.size(), random() % most)));
  return pieces;
}

TEST_CASE("Scattered writes and reads of any size keep their bytes", "[any-server]") {
  const AnyExport server;
  const nfs::AsyncMount mount = server.connect();
  for (const auto& [size, most_piece] : std::map<std::size_t, std::size_t>{
           {0, 2}, {1, 2}, {301, 4}, {9001, 3000}, {70'003, 9000}, {2'500'001, 700'000}}) {
    CAPTURE(size);
    const Data data = noise(size, size);
    const nfs::OpenFile file = must(mount.open("file", kReplacing).wait());
    must(file.write_pieces(3, cut(Bytes(data), most_piece)).wait());
    Data back(size + 100);
    const Registration registration = mount.client().register_memory(back);
    CHECK(must(file.read_pieces(3, cut(MutableBytes(back), most_piece + 1)).wait()) == size);
    CHECK((back.part(0, size) == data));
    CHECK(must(file.read(size + 3, back).wait()) == 0);
    must(file.write_pieces_uncommitted(0, cut(Bytes(data), most_piece)).wait());
    must(file.close().wait());
    CHECK((get(mount, "file", size + 3).part(0, size) == data));
    CHECK(code_of(file.read(0, back)) == errc::bad_file_descriptor);
    CHECK(code_of(file.write(0, data)) == errc::bad_file_descriptor);
  }
}

TEST_CASE("A file that another client has closed is whole at the next open", "[any-server]") {
  const AnyExport server;
  const nfs::AsyncMount reader = server.connect({.time = 1h});
  const nfs::AsyncMount writer = server.connect();
  must(writer.make_directory("in").wait());
  const std::vector<std::function<void(const Data&)>> ways{
      [&](const Data& data) { put(writer, "in/file", data); },
      [&](const Data& data) {
        put(writer, "in/new", data);
        must(writer.rename("in/new", "in/file").wait());
      },
      [&](const Data& data) {
        must(writer.rename("in/file", "in/old").wait());
        put(writer, "in/file", data);
      },
      [&](const Data& data) {
        for (const char* name : {"in/file", "in/old"}) must(writer.remove(name).wait());
        must(writer.remove_directory("in").wait());
        must(writer.make_directory("in").wait());
        put(writer, "in/file", data);
      }};
  std::uint32_t seed = 0;
  for (const std::size_t size : {5000, 5000, 20'000, 10}) {
    for (const auto& write : ways) {
      const Data data = noise(size, ++seed);
      write(data);
      CHECK((get(reader, "in/file") == data));
      CHECK(must(reader.open("in/file").wait()).file().attributes.size == size);
    }
  }
  must(writer.remove("in/file").wait());
  CHECK(code_of(reader.open("in/file")) == errc::no_such_file_or_directory);
  CHECK(code_of(reader.find("in/file")) == errc::no_such_file_or_directory);
}

TEST_CASE("A client sees its own changes at once, whatever it has cached", "[any-server]") {
  const AnyExport server;
  const nfs::AsyncMount mount = server.connect({.time = 1h});
  const auto attributes = [&](const char* path) {
    return must(mount.find(path).wait()).attributes;
  };
  must(mount.make_directory("a", 0750).wait());
  must(mount.create("a/file", 0600).wait());
  CHECK((attributes("a").mode == 0750 && attributes("a/file").size == 0));
  put(mount, "a/file", noise(7));
  CHECK(attributes("a/file").size == 7);
  must(mount.set_attributes("a/file", {.mode = 0640, .modified = nfs::Time(5s)}).wait());
  CHECK((attributes("a/file").mode == 0640 && attributes("a/file").modified == nfs::Time(5s)));
  must(mount.link("a/file", "second").wait());
  CHECK(attributes("a/file").links == 2);
  must(mount.make_symlink("link", "a/file").wait());
  CHECK(must(mount.read_link("link").wait()) == "a/file");
  CHECK(attributes("link").file_id == attributes("second").file_id);
  put(mount, "link", noise(9));
  CHECK(attributes("second").size == 9);
  must(mount.rename("a", "b/").wait());
  CHECK(code_of(mount.find("a/file")) == errc::no_such_file_or_directory);
  CHECK(attributes("b/file").size == 9);
  CHECK(must(mount.list("").wait()).size() == 3);
  must(mount.remove("b/file").wait());
  CHECK(code_of(mount.find("b/file")) == errc::no_such_file_or_directory);
  CHECK(must(mount.may_write("second").wait()));
  CHECK(must(mount.space(".").wait()).total_bytes > 0);
}

TEST_CASE("What cannot be opened or named is refused with its cause", "[any-server]") {
  const AnyExport server;
  const nfs::AsyncMount mount = server.connect();
  put(mount, "file", noise(100));
  Data buffer(100);
  CHECK(must(mount.read_file("file", buffer).wait()) == 100);
  CHECK(code_of(mount.read_file("file", MutableBytes(buffer).first(99))) == errc::file_too_large);
  CHECK(code_of(mount.read_file("file", {})) == errc::file_too_large);
  CHECK(code_of(mount.open("file", {.create = nfs::Creation::kExclusive})) == errc::file_exists);
  CHECK(code_of(mount.open("file/x")) == errc::not_a_directory);
  CHECK(code_of(mount.open("new/", kReplacing)) == errc::is_a_directory);
  CHECK(code_of(mount.open(".")) == errc::is_a_directory);
  for (const char* path : {"", ".", "file/..", "/"})
    CHECK(code_of(mount.remove(path)) == errc::invalid_argument);
  CHECK(code_of(mount.remove(mount.root())) == errc::invalid_argument);
  CHECK(must(mount.open("file", {.create = nfs::Creation::kIfMissing}).wait())
            .file()
            .attributes.size == 100);
  must(mount.open("file", {.truncate = true}).wait());
  CHECK(get(mount, "file").empty());
}

TEST_CASE("A path that ends in a slash names nothing but a directory", "[any-server]") {
  const AnyExport server;
  const nfs::AsyncMount mount = server.connect();
  put(mount, "file", noise(100));
  put(mount, "other", noise(5));
  CHECK(code_of(mount.rename("other", "file/")) == errc::not_a_directory);
  CHECK(code_of(mount.rename("file/", "new")) == errc::not_a_directory);
  CHECK(code_of(mount.remove("file/")) == errc::not_a_directory);
  CHECK(code_of(mount.link("file", "new/")) == errc::not_a_directory);
  CHECK(code_of(mount.make_symlink("new/", "file")) == errc::not_a_directory);
  CHECK(get(mount, "file") == noise(100));
  must(mount.make_directory("made/").wait());
  must(mount.rename("made/", "new/").wait());
  must(mount.remove_directory("new/").wait());
}

rdmarpc::Task<> round_trip(const nfs::AsyncMount& mount, std::size_t number, int& right) {
  const std::string path = std::to_string(number);
  const Data data = noise(1000 + 100 * number, number);
  const Result<nfs::OpenFile> file = co_await mount.open(path, kReplacing);
  (co_await file.value().write(0, data)).value();
  Data back(data.size());
  const Result<std::size_t> size = co_await mount.read_file(path, back);
  if (size.value() == data.size() && back == data) ++right;
}

TEST_CASE("One thread keeps 64 coroutines going, on its own loop or the client's", "[any-server]") {
  const AnyExport server;
  EventLoop loop;
  for (EventLoop* const given : {&loop, static_cast<EventLoop*>(nullptr)}) {
    const nfs::AsyncMount mount = server.connect({}, given);
    int right = 0;
    std::vector<rdmarpc::Task<>> tasks;
    tasks.reserve(64);
    for (std::size_t i = 0; i < 64; ++i) tasks.push_back(round_trip(mount, i, right));
    given != nullptr ? when_all(std::move(tasks)).wait(loop) : when_all(std::move(tasks)).wait();
    CHECK(right == 64);
  }
}

}  // namespace
}  // namespace rdmarpc::test
