#include "nfs/client/connection.h"

#include <fmt/format.h>

#include "nfs/protocol/nfs3_status.h"
#include "nfs/protocol/nfs3_values.h"

namespace rdmarpc::nfs::detail {
namespace {

constexpr std::uint32_t kMostTransferBytes = 1 << 20;
/// For a server that states no size.
constexpr std::uint32_t kDefaultTransferBytes = 4096;
/// Enough for an entry with the longest name, whatever a server says it prefers.
constexpr std::uint32_t kLeastListBytes = 4096;

/// A size of 0 is one that the server does not state.
std::uint32_t transfer_size(std::uint32_t preferred, std::uint32_t most) {
  if (preferred == 0) preferred = most != 0 ? most : kDefaultTransferBytes;
  return std::min({preferred, most != 0 ? most : preferred, kMostTransferBytes});
}

}  // namespace

Error error_for(unsigned status) {
  return error_for(static_cast<std::errc>(errno_for(status)),
                   status == NFS3ERR_JUKEBOX ? "the server stays busy or short of resources" : "");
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

bool is_unavailable(const Error& error) {
  return error.rejection && error.rejection->status <= Status::kProcUnavail;
}

bool is_worth_repeating(const Error& error, bool may_run_twice) {
  if (!error.rejection) return may_run_twice && error.kind == ErrorKind::kProtocol;
  const Rejection& why = *error.rejection;
  if (why.status == Status::kAuthError)
    return why.auth >= AuthStat::kBadCred && why.auth <= AuthStat::kRejectedVerf;
  return why.status == Status::kGarbageArgs || (may_run_twice && why.status == Status::kSystemErr);
}

Handle to_handle(const nfs_fh3& handle) {
  return {bytes_of(handle).begin(), bytes_of(handle).end()};
}

bool has_known_type(const fattr3& attributes) { return attributes.type >= NF3REG; }

Attributes to_attributes(const fattr3& attributes) {
  if (!has_known_type(attributes))
    throw Exception(error_for(std::errc::io_error, "the file is of no known type"));
  return {.type = static_cast<FileType>(attributes.type),
          .mode = attributes.mode & 07777,
          .links = attributes.nlink,
          .uid = attributes.uid,
          .gid = attributes.gid,
          .size = attributes.size,
          .used = attributes.used,
          .file_id = attributes.fileid,
          .accessed = from_nfstime3(attributes.atime),
          .modified = from_nfstime3(attributes.mtime),
          .changed = from_nfstime3(attributes.ctime)};
}

std::chrono::nanoseconds Connection::time_to_answer(Client& server, const Procedure& null) {
  const auto began = std::chrono::steady_clock::now();
  Call call = server.prepare(null);
  call.resendable();
  const Result<Reply> reply = server.call(std::move(call));
  if (!reply && !reply.error().rejection) throw Exception(reply.error());
  return std::chrono::steady_clock::now() - began;
}

bool Connection::has_acls() {
  const std::scoped_lock lock(acl_mutex_);
  if (has_acls_) return *has_acls_;
  const auto probe = [&](std::chrono::nanoseconds timeout) {
    Call call = client_.prepare({NFS_ACL_PROGRAM, NFS_ACL_V3, ACLPROC3_NULL});
    call.timeout(timeout);
    return client_.call(std::move(call));
  };
  return has_acls_.emplace(static_cast<bool>(ask_if_present(client_, kNfsNull, probe)));
}

void Connection::ask_for_limits(const Handle& root) {
  const auto reply = call([&](Stubs nfs) { return nfs.fsinfo(AsOpaque{root}); });
  const FSINFO3resok& limits = reply.results().FSINFO3res_u.ok;
  read_bytes_ = transfer_size(limits.rtpref, limits.rtmax);
  write_bytes_ = transfer_size(limits.wtpref, limits.wtmax);
  list_bytes_ =
      std::clamp(std::min(limits.dtpref, read_bytes_), kLeastListBytes, Stubs::kMostListBytes);
  max_file_bytes_ = limits.maxfilesize != 0 ? limits.maxfilesize : INT64_MAX;
}

}  // namespace rdmarpc::nfs::detail
