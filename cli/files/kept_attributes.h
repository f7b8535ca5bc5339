// Giving a copy its source's owner, mode and times.
#pragma once

#include <filesystem>
#include <functional>

#include <rdmarpc/nfs.h>

namespace rdmarpc::cli {

/// Makes a file that has the attributes `now` have those `wanted`, through `apply`. An owner or a
/// group that is refused is no error, but its set-id bit goes with it.
Result<> keep_attributes(nfs::Changes wanted, const nfs::Attributes& now,
                         const std::function<Result<>(const nfs::Changes&)>& apply);

/// For a local file. `path` is for the Failure's message.
void keep_local_attributes(int fd, const nfs::Changes& wanted, const std::filesystem::path& path);
/// As far as that works. The mode is left out.
void keep_link_attributes(const std::string& link, const nfs::Changes& wanted);

}  // namespace rdmarpc::cli
