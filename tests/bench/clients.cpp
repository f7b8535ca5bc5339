// Our NFS client and libnfs, each on one thread, doing the same to the same daemon.
//   clients CLIENT LOAD PORT DIRECTORY SECONDS
// CLIENT is libnfs, or a scheme for ours. The loads are small, read_4k, read_1m and write_1m, on
// the files of nfs_files.py. Ours also has small_cold, with no cache, and small_trusting, which
// does not revalidate.
#include <fcntl.h>
#include <nfsc/libnfs.h>
#include <poll.h>
#include <rdmarpc/nfs_async.h>

#include <cstring>
#include <random>

#include "tests/bench/tool.h"

namespace rdmarpc::bench {
namespace {

constexpr std::size_t kFiles = 20'000;
constexpr std::size_t kSmallBytes = 4096;
constexpr std::size_t kLargeBytes = 16 << 20;

/// Says what to do next, and checks what comes of it. Each word of the files holds its own
/// position.
class Work {
 public:
  struct Slot {
    Work* work;
    MutableBytes buffer;
    std::uint64_t position = 0;
    nfsfh* file = nullptr;
  };

  explicit Work(const std::string& load)
      : opens(load.starts_with("small")),
        writes(load == "write_1m"),
        size(load.ends_with("1m") ? 1 << 20 : kSmallBytes),
        memory(kLargeBytes) {
    for (std::uint64_t at = 0; at < memory.size(); at += 8) std::memcpy(&memory[at], &at, 8);
    for (std::size_t i = 0; i < (size == kSmallBytes ? 64 : 8); ++i)
      slots_.push_back({this, MutableBytes(memory).subspan(i * size, size)});
  }
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  virtual ~Work() = default;

  /// Returns operations a second. Writes are committed after each pass over the file.
  double run(double seconds) {
    const Clock::time_point began = Clock::now();
    done_ = 0;
    do {
      left_ = writes ? kLargeBytes / size : SIZE_MAX;
      for (Slot& slot : slots_) issue(slot);
      while (in_flight_ > 0) {
        progress();
        if (!writes && seconds_since(began) > seconds) left_ = 0;
      }
      if (writes) commit();
    } while (seconds_since(began) < seconds);
    require(is_right_, "an operation failed, or a read had wrong bytes");
    return static_cast<double>(done_) / seconds_since(began);
  }

  /// `data` is null for a write.
  void end(Slot& slot, bool succeeded, const void* data) {
    const auto word = [&](std::size_t at) {
      std::uint64_t value = 0;
      std::memcpy(&value, static_cast<const char*>(data) + at, 8);
      return value - at;
    };
    is_right_ = is_right_ && succeeded &&
                (data == nullptr || (word(0) == slot.position && word(size - 8) == slot.position));
    --in_flight_;
    ++done_;
    issue(slot);
  }

  const bool opens;
  const bool writes;
  const std::size_t size;
  std::vector<std::byte> memory;

 private:
  virtual void start(Slot& slot) = 0;
  virtual void progress() = 0;
  virtual void commit() = 0;

  void issue(Slot& slot) {
    if (left_ == 0 || !is_right_) return;
    const std::size_t places = opens ? kFiles : kLargeBytes / size;
    slot.position = size * ((size == kSmallBytes ? random_() : SIZE_MAX - left_) % places);
    if (writes) slot.position = kLargeBytes - left_ * size;
    --left_;
    ++in_flight_;
    start(slot);
  }

  std::vector<Slot> slots_;
  std::minstd_rand random_{std::random_device()()};
  std::size_t left_ = 0;
  std::size_t in_flight_ = 0;
  std::size_t done_ = 0;
  bool is_right_ = true;
};

class Ours final : public Work {
 public:
  Ours(const std::string& load, const std::string& url)
      : Work(load),
        mount_(
            nfs::AsyncMount::connect(url, {.client = {.loop = &loop_}}, cache_for(load)).value()),
        registration_(mount_.client().register_memory(memory)) {
    if (!opens) file_ = mount_.open(writes ? "written" : "large").wait().value();
  }

 private:
  static nfs::CacheOptions cache_for(const std::string& load) {
    if (load == "small_cold") return {.time = {}};
    return {.revalidates_on_open = load != "small_trusting"};
  }

  void start(Slot& slot) override {
    const auto on_read = [this, &slot](const Result<std::size_t>& count) {
      end(slot, count && *count == size, slot.buffer.data());
    };
    if (opens) {
      mount_.read_file(std::to_string(slot.position / size), slot.buffer).then(on_read);
    } else if (writes) {
      file_->write_uncommitted(slot.position, Bytes(memory).subspan(slot.position, size))
          .then([this, &slot](const Result<>& written) { end(slot, bool{written}, nullptr); });
    } else {
      file_->read(slot.position, slot.buffer).then(on_read);
    }
  }
  void progress() override { loop_.progress(std::chrono::seconds(1)); }
  void commit() override { file_->commit().wait().value(); }

  EventLoop loop_;
  nfs::AsyncMount mount_;
  Registration registration_;
  std::optional<nfs::OpenFile> file_;
};

/// It mounts the very directory, so that a path has one name, and its data is not copied out.
class Libnfs final : public Work {
 public:
  Libnfs(const std::string& load, const std::string& port, const std::string& directory)
      : Work(load) {
    const std::string text =
        fmt::format("nfs://127.0.0.1{}?nfsport={}&mountport={}", directory, port, port);
    const std::unique_ptr<nfs_url, decltype(&nfs_destroy_url)> url(
        nfs_parse_url_dir(nfs_.get(), text.c_str()), nfs_destroy_url);
    require(url && nfs_mount(nfs_.get(), url->server, url->path) == 0, "libnfs cannot mount");
    require(opens || nfs_open(nfs_.get(), writes ? "/written" : "/large", O_RDWR, &file_) == 0,
            "libnfs cannot open the file");
  }

 private:
  static void on_open(int status, nfs_context* nfs, void* file, void* context) {
    Slot& slot = *static_cast<Slot*>(context);
    if (status < 0) return slot.work->end(slot, false, nullptr);
    slot.file = static_cast<nfsfh*>(file);
    nfs_pread_async(nfs, slot.file, 0, kSmallBytes, on_transfer, context);
  }
  static void on_transfer(int count, nfs_context* nfs, void* data, void* context) {
    Slot& slot = *static_cast<Slot*>(context);
    if (slot.file != nullptr)
      nfs_close_async(
          nfs, std::exchange(slot.file, nullptr), [](int, nfs_context*, void*, void*) {}, nullptr);
    slot.work->end(slot, std::cmp_equal(count, slot.work->size),
                   slot.work->writes ? nullptr : data);
  }

  void start(Slot& slot) override {
    if (opens) {
      nfs_open_async(nfs_.get(), fmt::format("/{}", slot.position / size).c_str(), O_RDONLY,
                     on_open, &slot);
    } else if (writes) {
      nfs_pwrite_async(nfs_.get(), file_, slot.position, size, &memory[slot.position], on_transfer,
                       &slot);
    } else {
      nfs_pread_async(nfs_.get(), file_, slot.position, size, on_transfer, &slot);
    }
  }
  void progress() override {
    pollfd wanted{nfs_get_fd(nfs_.get()), static_cast<short>(nfs_which_events(nfs_.get())), 0};
    require(poll(&wanted, 1, 1000) >= 0 && nfs_service(nfs_.get(), wanted.revents) == 0,
            "libnfs has lost its connection");
  }
  void commit() override { require(nfs_fsync(nfs_.get(), file_) == 0, "libnfs cannot commit"); }

  std::unique_ptr<nfs_context, decltype(&nfs_destroy_context)> nfs_{nfs_init_context(),
                                                                    nfs_destroy_context};
  nfsfh* file_ = nullptr;
};

void measure_client(const Arguments& arguments) {
  pin(Core::kClient);
  const std::string& client = arguments.at(0);
  const std::string& load = arguments.at(1);
  const std::string& port = arguments.at(2);
  const std::string& directory = arguments.at(3);
  std::unique_ptr<Work> work;
  if (client == "libnfs") {
    work = std::make_unique<Libnfs>(load, port, directory);
  } else {
    work =
        std::make_unique<Ours>(load, fmt::format("{}://127.0.0.1:{}{}", client, port, directory));
  }
  const double seconds = std::stod(arguments.at(4));
  work->run(seconds / 2);
  const double rate = work->run(seconds);
  fmt::print(R"({{"calls_per_s": {}, "bytes_per_s": {}}})"
             "\n",
             rate, rate * static_cast<double>(work->size));
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::measure_client);
}
