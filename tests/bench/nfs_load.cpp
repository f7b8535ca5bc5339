// nfs_load EXPORT SECONDS LOAD[,LOAD]... PORT[:MOUNT_PORT]...
// Runs each load on each server in turn; on one without a MOUNT_PORT, with version 4.2.
// nfs_files.py makes the export's files.
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <sstream>

#include "tests/bench/nfs_versions.h"

namespace rdmarpc::bench {
namespace {

constexpr std::size_t kSmallFiles = 20'000;
constexpr std::size_t kLargeFileBytes = std::size_t{16} << 20;
constexpr std::size_t kMostCreated = 40'000;

using Calls = std::vector<std::string>;

void ignore(std::size_t /*index*/, std::string_view /*results*/) {}

/// Each 8 bytes of a file hold their offset; in small file N, as if it began at N pages.
void check_data(std::string_view results, std::size_t size, std::uint64_t first) {
  const std::size_t start = results.size() - size;
  require(results.size() > size && word_at(results, start - 4) == size, "a READ is short");
  for (const std::size_t offset : {std::size_t{0}, size / 2, size - 8}) {
    std::uint64_t stamp = 0;
    std::memcpy(&stamp, &results[start + offset], 8);
    require(stamp == first + offset, "a READ returned wrong bytes");
  }
}

struct stat status_of(const std::string& path) {
  struct stat status{};
  require(stat(path.c_str(), &status) == 0, "a file of the export is missing");
  return status;
}

class Target {
 public:
  Target(const std::string& path, const std::string& ports) : client_(std::stoi(ports)) {
    const std::uint32_t user = status_of(path).st_uid;
    if (const std::size_t colon = ports.find(':'); colon != std::string::npos) {
      nfs_ = std::make_unique<Version3>(std::stoi(ports.substr(colon + 1)), path, user);
    } else {
      nfs_ = std::make_unique<Version4>(client_, path, user);
    }
    // In no order that a cache could follow.
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::shuffle(order_, std::mt19937(1));  // The same for each server.
    const std::string many = find("many");
    for (const std::size_t i : order_) lookups_.push_back(nfs_->look_up(many, std::to_string(i)));
    client_.run_all(lookups_, [&](std::size_t i, std::string_view results) {
      small_[i] = nfs_->handle_in(results);
      file_ids_[i] = status_of(fmt::format("{}/many/{}", path, order_[i])).st_ino;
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
  std::string find(const std::string& name) {
    return nfs_->handle_in(results_of(client_, nfs_->look_up(nfs_->root, name)));
  }

  double measure(const Calls& calls, std::size_t depth, const ReplayClient::Check& check) {
    client_.run(calls, depth, SIZE_MAX, seconds_ / 8, check);
    return client_.run(calls, depth, SIZE_MAX, seconds_, check);
  }

  double get_attributes(std::size_t depth) {
    Calls calls;
    for (const std::string& file : small_) calls.push_back(nfs_->get_attributes(file));
    return measure(calls, depth, [&](std::size_t i, std::string_view results) {
      require(nfs_->file_id_in(results) == file_ids_[i], "a GETATTR is of another file");
    });
  }

  double look_up() {
    return measure(lookups_, 64, [&](std::size_t i, std::string_view results) {
      require(nfs_->handle_in(results) == small_[i], "a LOOKUP found another file");
    });
  }

  double read_small() {
    Calls calls;
    for (const std::string& file : small_) calls.push_back(nfs_->read(file, 0, 4096));
    return measure(calls, 64, [&](std::size_t i, std::string_view results) {
      check_data(results, 4096, 4096 * order_[i]);
    });
  }

  double read_large(std::size_t size, std::size_t depth) {
    const std::string file = find("large");
    nfs_->open(file);
    Calls calls;
    for (std::size_t offset = 0; offset < kLargeFileBytes; offset += size) {
      calls.push_back(nfs_->read(file, offset, size));
    }
    return measure(calls, depth, [&](std::size_t i, std::string_view results) {
      check_data(results, size, i * size);
    });
  }

  /// Unstable, over a file that has its blocks. The COMMIT is not timed.
  double write(std::size_t size, std::size_t depth) {
    const std::string file = find("written");
    nfs_->open(file);
    const std::string data(size, 'w');
    Calls calls;
    for (std::size_t offset = 0; offset < kLargeFileBytes; offset += size) {
      calls.push_back(nfs_->write(file, offset, data));
    }
    const double rate = measure(calls, depth, [&](std::size_t, std::string_view results) {
      require(word_at(results, results.size() - 16) == size, "a WRITE is short");
    });
    results_of(client_, nfs_->commit(file));
    return rate;
  }

  /// In one new directory, which the caller of this program removes.
  double create() {
    const std::string mode = xdr_words({1, 0755, 0, 0, 0, 0, 0});
    const std::string name = xdr_opaque(fmt::format("new-{}", std::random_device()()));
    const auto& nfs = dynamic_cast<const Version3&>(*nfs_);
    const std::string directory =
        opaque_at(results_of(client_, nfs.call(Version3::kMkDir, nfs.root, name + mode)), 4);
    Calls calls;
    for (std::size_t i = 0; i < kMostCreated; ++i) {
      calls.push_back(nfs.call(Version3::kCreate, directory,
                               xdr_opaque(std::to_string(i)) + xdr_words({1}) + mode));
    }
    sync();  // Or a flush would pay for what the server before has left unwritten.
    return client_.run(calls, 64, calls.size(), seconds_, ignore);
  }

  ReplayClient client_;
  std::unique_ptr<NfsVersion> nfs_;
  double seconds_ = 0;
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
