// What the subcommands that use NFS share.
#pragma once

#include <filesystem>

#include <rdmarpc/nfs_async.h>

#include "cli/command.h"

namespace rdmarpc::cli {

struct RemoteOptions {
  double timeout_s = 30;
  std::uint16_t mount_port = 0;
};

nfs::MountOptions mount_options(const RemoteOptions& options);
nfs::Mount open_mount(const nfs::Location& location, const RemoteOptions& options);

/// Throws "cannot ACTION PATH: the reason".
[[noreturn]] void fail_remote(std::string_view action, std::string_view path, Error error);

template <typename T>
T value_or_fail(Result<T> result, std::string_view action, std::string_view path) {
  if (!result) fail_remote(action, path, result.error());
  return *std::move(result);
}

/// Of several addresses, a change is not sent to a second when the first is lost. This does send
/// it, for a caller that can tell whether it has run.
template <typename Change>
auto despite_lost_addresses(const Change& change) {
  constexpr int kMostLosses = 32;
  auto outcome = change();
  for (int losses = 0; losses < kMostLosses; ++losses) {
    if (outcome || outcome.error().kind != ErrorKind::kDisconnected) break;
    outcome = change();
  }
  return outcome;
}

/// So that its filename() is its last name.
std::filesystem::path without_last_slash(const std::filesystem::path& path);

/// Sorted by name.
std::vector<nfs::Entry> sorted_entries(const nfs::Mount& mount, const nfs::Handle& directory,
                                       std::string_view path);

}  // namespace rdmarpc::cli
