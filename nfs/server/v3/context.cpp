#include "nfs/server/v3/context.h"

#include <fmt/format.h>

#include <climits>
#include <filesystem>

#include "nfs/protocol/nfs3_status.h"
#include "proto/text.h"

namespace rdmarpc::nfs::v3 {
namespace {

constexpr auto kMethodNames = std::to_array<std::string_view>(
    {"getattr", "setattr", "access", "lookup", "readdir", "readlink", "read", "write", "commit",
     "create", "remove", "rmdir", "rename", "link", "fsstat", "fsinfo", "getacl", "setacl"});
/// In their arguments, a name follows the handle.
constexpr std::array kOnNames{Method::kLookUp, Method::kCreate, Method::kRemove,
                              Method::kRemoveDirectory, Method::kRename};

}  // namespace

const server::ServedExport* export_for(const server::Exports& exports, XdrReader args) {
  const std::optional<std::uint32_t> id = server::export_of(args.opaque(NFS3_FHSIZE));
  return id ? exports.find(*id) : nullptr;
}

FileId Context::open(const nfs_fh3& handle, Intent intent) {
  const std::optional<std::uint32_t> export_id = server::export_of(bytes_of(handle));
  if (!export_id) throw Refusal(NFS3ERR_BADHANDLE);
  const server::ServedExport* const share = exports().find(*export_id);
  if (share == nullptr) throw Refusal(NFS3ERR_STALE);
  if (const int error = enter(*share)) throw Refusal(status_for(error));
  require(share->presence != Presence::kAwaited, NFS3ERR_JUKEBOX);
  const std::optional<FileId> id = share->handles.decode(bytes_of(handle));
  if (!id || !share->files) throw Refusal(NFS3ERR_STALE);
  require(intent == Intent::kRead || !read_only, NFS3ERR_ROFS);
  require(share_ == share, NFS3ERR_XDEV);
  return *id;
}

std::optional<server::SignedHandle> Context::root_at(const std::string& mount_point) const {
  const server::ServedExport* const inner =
      exports().find_at(std::filesystem::path(share_->real_path) / mount_point);
  if (inner == nullptr || !inner->files) return std::nullopt;
  const server::Admission admission = exports().check(*inner, request(), may_wait);
  require(admission.error != EAGAIN, NFS3ERR_JUKEBOX);
  if (admission.error != 0) return std::nullopt;
  return inner->handles.encode(inner->files->root());
}

std::string Context::summary() const {
  XdrReader args = args_;
  const Bytes handle = args.opaque(NFS3_FHSIZE);
  const std::string_view name =
      std::ranges::count(kOnNames, method_) > 0 ? args.string(NAME_MAX) : "";
  return fmt::format("{} of {} by {}, in {}", kMethodNames.at(static_cast<std::size_t>(method_)),
                     share_->describe_file(handle, name), server::describe_caller(request()),
                     share_->describe());
}

void Context::count(const Traffic& traffic, nfsstat3 error) const {
  if (share_ == nullptr) return;
  share_->usage->count(server::Address(request().peer_address()), traffic,
                       error == NFS3_OK ? "" : name_of_error(error));
  if (error == NFS3ERR_NOSPC || error == NFS3ERR_DQUOT)
    exports().note_full(*share_, errno_for(error), [this] { return summary(); });
}

Name Context::open(const diropargs3& place, Intent intent) {
  return {open(place.dir, intent), checked_name(place.name)};
}

wcc_data Context::wcc(const BeforeAndAfter& file) const {
  wcc_data data{.before = {}, .after = post_op(file.after)};
  if (const std::optional<Metadata>& old = file.before) {
    data.before = {TRUE, {{old->size, to_nfstime3(old->modified), to_nfstime3(old->changed)}}};
  }
  return data;
}

}  // namespace rdmarpc::nfs::v3
