#include "cli/files/remote.h"

#include <fmt/format.h>

#include "proto/text.h"

namespace rdmarpc::cli {

nfs::MountOptions mount_options(const RemoteOptions& options) {
  nfs::MountOptions mount{.mount_port = options.mount_port};
  set_timeouts(mount.client, options.timeout_s);
  return mount;
}

nfs::Mount open_mount(const nfs::Location& location, const RemoteOptions& options) {
  return nfs::Mount::open(location, mount_options(options)).value();
}

void fail_remote(std::string_view action, std::string_view path, Error error) {
  error.message =
      fmt::format("cannot {} {} on the server: {}", action, in_quotes(path), error.message);
  throw Failure(error);
}

std::filesystem::path without_last_slash(const std::filesystem::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

std::vector<nfs::Entry> sorted_entries(const nfs::Mount& mount, const nfs::Handle& directory,
                                       std::string_view path) {
  std::vector<nfs::Entry> entries;
  value_or_fail(
      mount.list(directory, [&](nfs::Entry entry) { entries.push_back(std::move(entry)); }), "list",
      path);
  std::ranges::sort(entries, {}, &nfs::Entry::name);
  return entries;
}

}  // namespace rdmarpc::cli
