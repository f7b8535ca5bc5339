#include "nfs/fs/posix/posix_file_system.h"

#include <climits>

namespace rdmarpc::nfsd {
namespace {

constexpr std::size_t kBlockBytes = 4096;

/// A client may hold a file open that its mode no longer allows, as git does with its objects.
/// A daemon that cannot pass permission bits lends itself the bit for the moment of opening.
Descriptor open_as_owner(InodeLocks& locks, const Node& node, bool writable) {
  const InodeLocks::Guard guard(locks, node);
  const mode_t mode = status_of(node.fd()).stx_mode & ALLPERMS;
  // chmod() would clear the set-gid bit for good.
  require((mode & S_ISGID) == 0 || group_member(node.status().stx_gid) != 0 ||
              node.status().stx_gid == getegid(),
          NFS3ERR_ACCES);
  const ProcPath path = node.proc_path();
  require(chmod(path.c_str(), mode | (writable ? S_IWUSR : S_IRUSR)) == 0, NFS3ERR_ACCES);
  Descriptor descriptor = node.try_open(writable ? O_WRONLY : O_RDONLY);
  const int error = errno;
  checked(chmod(path.c_str(), mode));
  if (!descriptor) fail_with_errno(error);
  return descriptor;
}

Descriptor open_elevated(const Node& node, int flags) {
  const Elevated elevated;
  return node.try_open(flags);
}

}  // namespace

File Call::open(const nfs_fh3& handle, Intent intent) {
  const std::optional<std::uint32_t> export_id = export_of(bytes_of(handle));
  if (!export_id) throw Failure(NFS3ERR_BADHANDLE);
  const Export* const share = exports->find(*export_id);
  if (share == nullptr) throw Failure(NFS3ERR_STALE);
  exports->admit(*share, request);
  const std::optional<FileId> id = share->tree.handles().decode(bytes_of(handle));
  if (!id) throw Failure(NFS3ERR_STALE);
  require(intent == Intent::kRead || !share->rules.read_only, NFS3ERR_ROFS);
  act_as(share->identity_of(request));
  return {*share, *id, share->tree.open(*id)};
}

File Call::open_directory(const nfs_fh3& handle, Intent intent) {
  File file = open(handle, intent);
  require(file.node.is(S_IFDIR), NFS3ERR_NOTDIR);
  return file;
}

std::shared_ptr<OpenFile> Call::open_data(const Export& share, const Node& node, const FileId& id,
                                          Intent intent) {
  require(node.is(S_IFREG), node.is(S_IFDIR) ? NFS3ERR_ISDIR : NFS3ERR_INVAL);
  const bool writable = intent == Intent::kChange;
  // RFC 1813, 4.4: the owner always may, and whoever may run a file may read it.
  const bool owner = node.status().stx_uid == acting_uid();
  if (!owner && !(writable ? node.allows(W_OK) : node.allows(R_OK) || node.allows(X_OK))) {
    fail_with_errno();
  }
  const OpenFiles::Key key{share.id(), id.inode, writable};
  if (std::shared_ptr<OpenFile> file = shared.files.find(key, id)) return file;
  Descriptor descriptor = open_elevated(node, writable ? O_WRONLY : O_RDONLY);
  if (!descriptor && errno == EACCES && owner && !share.rules.read_only) {
    descriptor = open_as_owner(shared.locks, node, writable);
  }
  return shared.files.add(key, id, opened(std::move(descriptor)));
}

void Call::flush(const Export& share, const Node& node) {
  const Descriptor descriptor =
      node.is(S_IFREG) || node.is(S_IFDIR) ? open_elevated(node, O_RDONLY) : Descriptor();
  // Links and special files cannot be opened to be flushed.
  const int flushed = descriptor ? fsync(descriptor.get()) : share.tree.flush_all();
  const int error = shared.verifier.note_flush(flushed, [&] { return node.location(); });
  if (error != 0) fail_with_errno(error);
}

nfs_fh3 Call::handle_of(const Export& share, const Node& node) {
  const Handle handle = share.tree.handle_of(node);
  const MutableBytes memory = allocate(handle.size());
  std::ranges::copy(handle, memory.begin());
  return AsOpaque{memory};
}

MutableBytes Call::allocate(std::size_t size) {
  const std::size_t aligned = (size + alignof(void*) - 1) / alignof(void*) * alignof(void*);
  if (aligned > spare_.size()) spare_ = request.allocate(std::max(aligned, kBlockBytes));
  return std::exchange(spare_, spare_.subspan(aligned)).first(size);
}

std::string checked_name(const filename3& name) {
  const std::string_view text(name.filename3_val, name.filename3_len);
  require(!text.empty() && text.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos,
          NFS3ERR_ACCES);
  require(text.size() <= NAME_MAX, NFS3ERR_NAMETOOLONG);
  return std::string(text);
}

}  // namespace rdmarpc::nfsd
