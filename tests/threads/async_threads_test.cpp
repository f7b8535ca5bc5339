// One asynchronous mount, with several threads on each side of it.
#include <future>

#include "tests/nfs/any_export.h"

namespace rdmarpc::test {
namespace {

/// Catch2's assertions are for one thread, so this returns how many rounds read the right bytes.
int work_on_shared_file(const nfs::AsyncMount& mount, const nfs::OpenFile& file,
                        const std::vector<Data>& versions, std::size_t index) {
  int right = 0;
  for (const Data& data : versions) {
    Data back(data.size());
    file.write_uncommitted(index * data.size(), data).wait().value();
    file.read(index * data.size(), back).wait().value();
    right += back == data ? 1 : 0;
    mount.find("file").wait().value();

    nfs::Pending<std::size_t> doomed = file.read(0, back);
    const nfs::OperationId id = doomed.id();
    std::promise<void> ended;
    const std::future<void> end = ended.get_future();
    std::move(doomed).then([ended = std::move(ended)](const auto&) mutable { ended.set_value(); });
    mount.cancel(id);
    end.wait();
  }
  return right;
}

TEST_CASE("Threads share a mount, its cache and an open file, over several loops") {
  const NfsRig rig("tcp");
  const auto mount = must(
      nfs::AsyncMount::connect({rig.url, rig.top}, {.client = {.connections = 3, .threads = 3}}));
  const nfs::OpenFile file = must(mount.open("file", kReplacing).wait());
  std::vector<Data> versions(30);
  for (std::size_t i = 0; i < versions.size(); ++i) versions[i] = noise(3000, i + 1);
  std::vector<std::future<int>> workers(4);
  for (std::size_t i = 0; i < workers.size(); ++i) {
    workers[i] = std::async(std::launch::async,
                            [&, i] { return work_on_shared_file(mount, file, versions, i); });
  }
  for (std::future<int>& worker : workers) CHECK(worker.get() == 30);
  must(file.close().wait());
  const Data& last = versions.back();
  CHECK((read_file(rig.top / "file") == last + last + last + last));
}

}  // namespace
}  // namespace rdmarpc::test
