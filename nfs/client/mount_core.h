#pragma once

#include "nfs/client/job.h"

namespace rdmarpc::nfs::detail {

/// What the operations of one mount share. Once it is mounted, any thread may use it.
class MountCore {
 public:
  MountCore(Client connected, const MountOptions& options, const CacheOptions& cache_options)
      : cache(cache_options), patience(options.client.call_timeout), client(std::move(connected)) {
    limits.window_bytes = options.window_bytes;
    if (options.client.loop != nullptr) loop = *options.client.loop;
  }

  /// For a call that a mount can do without, and that some servers never answer.
  [[nodiscard]] std::chrono::nanoseconds brief_timeout() const {
    return std::min<std::chrono::nanoseconds>(patience, std::chrono::seconds(5));
  }

  std::string export_path;
  Handle root;
  std::string start;  ///< Where relative paths start, below the export.
  Limits limits;
  Cache cache;
  std::chrono::nanoseconds patience;  ///< With a busy server.

  enum class Support : std::uint8_t { kUnknown, kYes, kNo };
  std::atomic<Support> acls = Support::kUnknown;
  std::atomic<bool> is_asking_for_acls = false;

  Jobs jobs;
  std::optional<EventLoop> loop;
  Client client;
};

/// `body` gives a T.
template <typename T = std::monostate>
Pending<T> operation(const std::shared_ptr<MountCore>& mount, Job::Body body) {
  return Pending<T>(PendingJob(mount->jobs.take(mount, std::move(body))));
}

}  // namespace rdmarpc::nfs::detail
