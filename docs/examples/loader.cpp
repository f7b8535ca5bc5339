// Reads the files that standard input names, 64 at a time, from one thread.   loader URL <PATHS
#include <rdmarpc/nfs_async.h>
#include <rdmarpc/task.h>

#include <iostream>

namespace {

constexpr std::size_t kDepth = 64;
constexpr std::size_t kMostFileBytes = 96 << 10;

struct Totals {
  std::size_t files = 0;
  std::size_t bytes = 0;
};

rdmarpc::Task<> load(const rdmarpc::nfs::AsyncMount& mount, rdmarpc::MutableBytes buffer,
                     Totals& totals) {
  for (std::string path; std::getline(std::cin, path);) {
    const rdmarpc::Result<std::size_t> size = co_await mount.read_file(path, buffer);
    if (!size) throw std::runtime_error(path + ": " + size.error().message);
    ++totals.files;  // The file is now in buffer.first(*size).
    totals.bytes += *size;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  rdmarpc::EventLoop loop;
  rdmarpc::nfs::MountOptions options;
  options.client.loop = &loop;
  const auto mount = rdmarpc::nfs::AsyncMount::connect(argc > 1 ? argv[1] : "", options).value();
  std::vector<std::byte> memory(kDepth * kMostFileBytes);
  const rdmarpc::Registration registration = mount.client().register_memory(memory);

  Totals totals;
  std::vector<rdmarpc::Task<>> loaders;
  for (std::size_t start = 0; start < memory.size(); start += kMostFileBytes)
    loaders.push_back(load(mount, std::span(memory).subspan(start, kMostFileBytes), totals));
  rdmarpc::when_all(std::move(loaders)).wait(loop);
  std::cout << totals.files << " files, " << totals.bytes << " bytes\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
