// nfs_load URL/file SIZE DEPTH SECONDS MOUNT_PORT: reads a file of any NFS server, over and over.
// It first writes the file, in which each 8 bytes hold their own offset.
#include <nfs3.rdmarpc.h>
#include <rdmarpc/nfs.h>

#include <filesystem>

#include "tests/bench/tool.h"

namespace rdmarpc::bench {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr std::size_t kFileBytes = std::size_t{16} << 20;

nfs::Handle make_file(const nfs::Location& location, std::uint16_t mount_port) {
  const nfs::Mount mount = nfs::Mount::open(location, {.mount_port = mount_port}).value();
  const std::filesystem::path path = location.path;
  const nfs::File directory = mount.find(path.parent_path().native()).value();
  const nfs::File file =
      mount.create(directory.handle, path.filename().native(), 0644, nfs::IfExists::kKeep).value();
  Words content(kFileBytes / 8);
  for (std::size_t i = 0; i < content.size(); ++i) content[i] = 8 * i;
  if (file.attributes.size != kFileBytes)
    mount.write(file.handle, 0, std::as_bytes(std::span(content))).value();
  return file.handle;
}

class ReadLoad {
 public:
  ReadLoad(const std::string& url, nfs::Handle file, std::size_t size, std::size_t depth)
      : client_(Client::connect(url, {.loop = &loop_, .auth_sys = AuthSys()}).value()),
        file_(std::move(file)),
        buffers_(depth, Words(size / 8)) {}

  /// Checks both ends of every buffer, and each last one whole.
  double run(std::chrono::duration<double> time) {
    const Clock::time_point start = Clock::now();
    end_ = start + std::chrono::duration_cast<Clock::duration>(time);
    calls_ = 0;
    for (Words& buffer : buffers_) read(buffer);
    while (in_flight_ > 0) loop_.progress(std::chrono::seconds(1));
    if (failed_) throw std::runtime_error("a READ failed, or returned wrong bytes");
    return static_cast<double>(calls_) /
           std::chrono::duration<double>(Clock::now() - start).count();
  }

 private:
  void read(Words& buffer) {
    const MutableBytes memory = std::as_writable_bytes(std::span(buffer));
    const std::uint64_t offset = (next_ += memory.size()) % (kFileBytes - memory.size());
    ++in_flight_;
    nfs_program_3_client(client_)
        .nfsproc3_read({AsOpaque{file_}, offset, static_cast<unsigned>(memory.size())}, memory)
        .then([this, &buffer, offset](const auto& reply) {
          --in_flight_;
          ++calls_;
          const bool last = Clock::now() >= end_;
          failed_ = failed_ || !reply || reply->results().status != NFS3_OK;
          for (std::size_t i = 0; i < buffer.size(); i += last ? 1 : buffer.size() - 1) {
            failed_ = failed_ || buffer[i] != offset + 8 * i;
          }
          buffer.front() = buffer.back() = 1;
          if (!last && !failed_) read(buffer);
        });
  }

  EventLoop loop_;
  Client client_;
  nfs::Handle file_;
  std::vector<Words> buffers_;
  Clock::time_point end_;
  std::uint64_t next_ = 0;
  std::uint64_t calls_ = 0;
  std::size_t in_flight_ = 0;
  bool failed_ = false;
};

void run_nfs_load(const Arguments& args) {
  pin(Core::kClient);
  const auto location = nfs::Location::parse(args.at(0)).value();
  ReadLoad load(location.server, make_file(location, std::stoi(args.at(4))), std::stoul(args.at(1)),
                std::stoul(args.at(2)));
  const std::chrono::duration<double> time(std::stod(args.at(3)));
  load.run(time / 10);
  const double rate = load.run(time);
  fmt::print(R"({{"calls_per_s": {}, "bytes_per_s": {}}})", rate, rate * std::stod(args[1]));
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_nfs_load);
}
