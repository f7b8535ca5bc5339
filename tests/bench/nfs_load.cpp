// nfs_load EXPORT SECONDS LOAD[,LOAD]... PORT:MOUNT_PORT...
// Runs each load on each server in turn. nfs_files.py makes the export's files.
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <sstream>

#include "tests/bench/replay_client.h"

namespace rdmarpc::bench {
namespace {

enum Number : std::uint8_t {
  kGetAttr = 1,
  kLookUp = 3,
  kRead = 6,
  kWrite = 7,
  kCreate = 8,
  kMkDir = 9,
  kCommit = 21
};

constexpr std::size_t kSmallFiles = 20'000;
constexpr std::size_t kLargeFileBytes = std::size_t{16} << 20;
constexpr std::size_t kMostCreated = 40'000;
/// In results, after the status: where a fattr3 has the low word of its file id, and a READ its
/// data.
constexpr std::size_t kFileIdOffset = 56;
constexpr std::size_t kDataOffset = 88 + 12;

using Calls = std::vector<std::string>;

void ignore(std::size_t /*index*/, std::string_view /*results*/) {}

std::string opaque_at(std::string_view results, std::size_t offset) {
  return std::string(results.substr(offset + 4, word_at(results, offset)));
}

/// Each 8 bytes of a file hold their offset; in small file N, as if it began at N pages.
void check_data(std::string_view results, std::size_t size, std::uint64_t first) {
  require(word_at(results, kDataOffset - 4) == size && results.size() == kDataOffset + size,
          "a READ is short");
  for (const std::size_t offset : {std::size_t{0}, size / 2, size - 8}) {
    std::uint64_t stamp = 0;
    std::memcpy(&stamp, &results[kDataOffset + offset], 8);
    require(stamp == first + offset, "a READ returned wrong bytes");
  }
}

class Target {
 public:
  Target(const std::string& path, const std::string& ports) : client_(std::stoi(ports)) {
    struct stat top{};
    require(stat(path.c_str(), &top) == 0, "there is no export");
    user_ = top.st_uid;
    ReplayClient(std::stoi(ports.substr(ports.find(':') + 1)))
        .run_all(Calls{call_body(100005, 1, user_, xdr_opaque(path))},
                 [&](std::size_t, std::string_view results) { root_ = opaque_at(results, 0); });
    // In no order that a cache could follow.
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::shuffle(order_, std::mt19937(1));  // The same for each server.
    const std::string many = find("many");
    for (const std::size_t i : order_)
      lookups_.push_back(call(kLookUp, many, xdr_opaque(std::to_string(i))));
    client_.run_all(lookups_, [&](std::size_t i, std::string_view results) {
      small_[i] = opaque_at(results, 0);
      file_ids_[i] = word_at(results, xdr_opaque(small_[i]).size() + 4 + kFileIdOffset);
    });
  }

  double run(const std::string& load, double seconds) {
    seconds_ = seconds;
    const std::map<std::string, std::function<double()>> loads{
        {"getattr", [&] { return get_attributes(64); }},
        {"getattr_1", [&] { return get_attributes(1); }},
        {"lookup", [&] { return look_up(); }},
        {"read_one", [&] { return read_large(4096, 64); }},
        {"read_many", [&] { return read_small(); }},
        {"read_large", [&] { return read_large(1 << 20, 8); }},
        {"write", [&] { return write(4096, 64); }},
        {"write_large", [&] { return write(1 << 20, 8); }},
        {"create", [&] { return create(); }}};
    return loads.at(load)();
  }

 private:
  [[nodiscard]] std::string call(Number number, const std::string& handle,
                                 const std::string& rest = {}) const {
    return call_body(100003, number, user_, xdr_opaque(handle) + rest);
  }

  std::string find(const std::string& name) {
    std::string handle;
    client_.run_all(Calls{call(kLookUp, root_, xdr_opaque(name))},
                    [&](std::size_t, std::string_view results) { handle = opaque_at(results, 0); });
    return handle;
  }

  double measure(const Calls& calls, std::size_t depth, const ReplayClient::Check& check) {
    client_.run(calls, depth, SIZE_MAX, seconds_ / 8, check);
    return client_.run(calls, depth, SIZE_MAX, seconds_, check);
  }

  double get_attributes(std::size_t depth) {
    Calls calls;
    for (const std::string& file : small_) calls.push_back(call(kGetAttr, file));
    return measure(calls, depth, [&](std::size_t i, std::string_view results) {
      require(word_at(results, kFileIdOffset) == file_ids_[i], "a GETATTR is of another file");
    });
  }

  double look_up() {
    return measure(lookups_, 64, [&](std::size_t i, std::string_view results) {
      require(results.substr(4).starts_with(small_[i]), "a LOOKUP found another file");
    });
  }

  double read_small() {
    Calls calls;
    for (const std::string& file : small_)
      calls.push_back(call(kRead, file, xdr_words({0, 0, 4096})));
    return measure(calls, 64, [&](std::size_t i, std::string_view results) {
      check_data(results, 4096, 4096 * order_[i]);
    });
  }

  double read_large(std::size_t size, std::size_t depth) {
    const std::string file = find("large");
    Calls calls;
    for (std::size_t offset = 0; offset < kLargeFileBytes; offset += size) {
      calls.push_back(call(kRead, file, xdr_words({0, offset, size})));
    }
    return measure(calls, depth, [&](std::size_t i, std::string_view results) {
      check_data(results, size, i * size);
    });
  }

  /// Unstable, over a file that has its blocks. The COMMIT is not timed.
  double write(std::size_t size, std::size_t depth) {
    const std::string file = find("written");
    const std::string data = xdr_opaque(std::string(size, 'w'));
    Calls calls;
    for (std::size_t offset = 0; offset < kLargeFileBytes; offset += size) {
      calls.push_back(call(kWrite, file, xdr_words({0, offset, size, 0}) + data));
    }
    const double rate = measure(calls, depth, [&](std::size_t, std::string_view results) {
      require(word_at(results, results.size() - 16) == size, "a WRITE is short");
    });
    client_.run_all(Calls{call(kCommit, file, xdr_words({0, 0, 0}))}, ignore);
    return rate;
  }

  /// In one new directory, which the caller of this program removes.
  double create() {
    const std::string mode = xdr_words({1, 0755, 0, 0, 0, 0, 0});
    const std::string name = xdr_opaque(fmt::format("new-{}", std::random_device()()));
    std::string directory;
    client_.run_all(Calls{call(kMkDir, root_, name + mode)},
                    [&](std::size_t, std::string_view made) { directory = opaque_at(made, 4); });
    Calls calls;
    for (std::size_t i = 0; i < kMostCreated; ++i) {
      calls.push_back(
          call(kCreate, directory, xdr_opaque(std::to_string(i)) + xdr_words({1}) + mode));
    }
    sync();  // Or a flush would pay for what the server before has left unwritten.
    return client_.run(calls, 64, calls.size(), seconds_, ignore);
  }

  ReplayClient client_;
  std::uint32_t user_ = 0;
  double seconds_ = 0;
  std::string root_;
  std::vector<std::size_t> order_ = std::vector<std::size_t>(kSmallFiles);
  Calls lookups_;
  std::vector<std::string> small_{kSmallFiles};
  std::vector<std::uint32_t> file_ids_ = std::vector<std::uint32_t>(kSmallFiles);
};

void run_nfs_load(const Arguments& args) {
  pin(Core::kClient);
  std::deque<Target> targets;
  for (const std::string& ports : std::span(args).subspan(3))
    targets.emplace_back(args.at(0), ports);
  std::vector<std::string> rows;
  std::istringstream loads(args.at(2));
  for (std::string load; std::getline(loads, load, ',');) {
    std::vector<double> rates;
    rates.reserve(targets.size());
    for (Target& target : targets) rates.push_back(target.run(load, std::stod(args.at(1))));
    rows.push_back(fmt::format("\"{}\": [{:.0f}]", load, fmt::join(rates, ", ")));
  }
  fmt::print("{{{}}}\n", fmt::join(rows, ", "));
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_nfs_load);
}
