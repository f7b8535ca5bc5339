#pragma once

#include <rdmarpc/nfs_async.h>

#include <random>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {

/// A new directory on our own server, or inside the URL that RDMARPC_TEST_EXPORT has.
class AnyExport {
 public:
  AnyExport() {
    const char* const given = std::getenv("RDMARPC_TEST_EXPORT");  // NOLINT(*-mt-unsafe)
    if (given == nullptr) rig_.emplace(GENERATE("iwarp", "tcp"));
    location = rig_ ? nfs::Location{rig_->url, rig_->top} : must(nfs::Location::parse(given));
    location.path += "/test-" + std::to_string(std::random_device()());
    must(connect().make_directory(location.path, 0777).wait());
  }

  [[nodiscard]] nfs::AsyncMount connect(const nfs::CacheOptions& cache = {},
                                        EventLoop* loop = nullptr) const {
    nfs::MountOptions options;
    options.client.loop = loop;
    return must(nfs::AsyncMount::connect(location, options, cache));
  }
  [[nodiscard]] std::string url() const {
    std::string whole = location.server;
    return whole.insert(std::min(whole.find('?'), whole.size()), location.path);
  }

  nfs::Location location;

 private:
  std::optional<NfsRig> rig_;
};

inline constexpr nfs::OpenOptions kReplacing{.create = nfs::Creation::kIfMissing, .truncate = true};

inline void put(const nfs::AsyncMount& mount, const std::string& path, const Data& content) {
  const nfs::OpenFile file = must(mount.open(path, kReplacing).wait());
  must(file.write_uncommitted(0, content).wait());
  must(file.close().wait());
}

inline Data get(const nfs::AsyncMount& mount, const std::string& path, std::size_t most = 100'000) {
  Data content(most);
  content.resize(must(mount.read_file(path, content).wait()));
  return content;
}

template <typename T>
std::error_code code_of(nfs::Pending<T> operation) {
  return error_of(std::move(operation).wait()).code;
}

}  // namespace rdmarpc::test
