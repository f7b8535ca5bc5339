#include "nfs/server/v3/context.h"

#include "nfs/protocol/nfs3_status.h"

namespace rdmarpc::nfs::v3 {

FileId Context::open(const nfs_fh3& handle, Intent intent) {
  const std::optional<std::uint32_t> export_id = server::export_of(bytes_of(handle));
  if (!export_id) throw Refusal(NFS3ERR_BADHANDLE);
  const server::ServedExport* const share = exports().find(*export_id);
  if (share == nullptr) throw Refusal(NFS3ERR_STALE);
  if (const int error = exports().admit(*share, request())) throw Refusal(status_for(error));
  const std::optional<FileId> id = share->handles.decode(bytes_of(handle));
  if (!id) throw Refusal(NFS3ERR_STALE);
  require(intent == Intent::kRead || !share->rules.read_only, NFS3ERR_ROFS);
  require(share_ == nullptr || share_ == share, NFS3ERR_XDEV);
  share_ = share;
  enter(share->rules);
  return *id;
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
