#include "nfs/client/replies.h"

#include <fmt/format.h>

#include "nfs/protocol/nfs3_status.h"
#include "nfs/protocol/nfs3_values.h"

namespace rdmarpc::nfs::detail {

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

}  // namespace rdmarpc::nfs::detail
