#include "rpc/nfs/connection.h"

#include <fmt/format.h>

#include "proto/nfs3_status.h"

namespace rdmarpc::nfs::detail {
namespace {

constexpr std::uint32_t kMostTransferBytes = 1 << 20;
/// What the stubs allow a directory reply, less its status.
constexpr std::uint32_t kMostListBytes = 65536;
/// Enough for an entry with the longest name, whatever a server says it prefers.
constexpr std::uint32_t kLeastListBytes = 4096;

Time to_time(nfstime3 time) {
  return Time(std::chrono::seconds(time.seconds) + std::chrono::nanoseconds(time.nseconds));
}

std::uint32_t transfer_size(std::uint32_t preferred, std::uint32_t most) {
  return std::min({preferred != 0 ? preferred : most, most, kMostTransferBytes});
}

}  // namespace

Error error_for(unsigned status) {
  return error_for(static_cast<std::errc>(proto::errno_for(status)));
}

Error error_for(std::errc code, std::string message) {
  const std::error_code known = std::make_error_code(code);
  return {.kind = ErrorKind::kFailed,
          .message = message.empty() ? known.message() : std::move(message),
          .may_have_run = true,
          .code = known};
}

void bad_server(std::string_view what) {
  throw Exception({ErrorKind::kProtocol, fmt::format("the server {}", what), true});
}

Handle to_handle(const nfs_fh3& handle) {
  return {bytes_of(handle).begin(), bytes_of(handle).end()};
}

Attributes to_attributes(const fattr3& attributes) {
  return {.type = static_cast<FileType>(attributes.type),
          .mode = attributes.mode & 07777,
          .links = attributes.nlink,
          .uid = attributes.uid,
          .gid = attributes.gid,
          .size = attributes.size,
          .used = attributes.used,
          .file_id = attributes.fileid,
          .accessed = to_time(attributes.atime),
          .modified = to_time(attributes.mtime),
          .changed = to_time(attributes.ctime)};
}

void Connection::ask_for_limits(const Handle& root) {
  const auto reply = call([&](Stubs nfs) { return nfs.nfsproc3_fsinfo(AsOpaque{root}); });
  const FSINFO3resok& limits = reply.results().FSINFO3res_u.ok;
  if (limits.rtmax == 0 || limits.wtmax == 0) bad_server("allows no bytes in a transfer");
  read_bytes_ = transfer_size(limits.rtpref, limits.rtmax);
  write_bytes_ = transfer_size(limits.wtpref, limits.wtmax);
  list_bytes_ = std::clamp(limits.dtpref, kLeastListBytes, kMostListBytes);
  max_file_bytes_ = limits.maxfilesize;
}

}  // namespace rdmarpc::nfs::detail
