#include "nfs/fs/posix/file_ids.h"

#include <sodium.h>

#include "nfs/fs/posix/kernel_handle.h"

namespace rdmarpc::nfs::posix {
namespace {

/// Numbers that no file has taken again are forgotten after this many removals.
constexpr std::uint64_t kRemovalsKept = 65536;

using Digest = std::array<unsigned char, crypto_generichash_BYTES_MIN>;

Digest digest_of(const LongHandle& handle, std::span<const unsigned char> key = {}) {
  Digest digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(handle.text().data()),
                     handle.text().size(), key.data(), key.size());
  return digest;
}

}  // namespace

FileIds::FileIds(const Node& root, const Traits& traits)
    : traits_(traits),
      device_(root.device()),
      // FUSE's last only while the kernel caches the inode.
      has_kernel_handles_(!traits.is_overlay && !traits.is_fuse && ShortHandle().fill(root.fd())) {
  require(sodium_init() >= 0, EIO);
  randombytes_buf(run_.data(), run_.size());
}

FileId FileIds::of(const Node& node) const {
  // A file whose number is too large for xino keeps its layer's device.
  if (!traits_.has_lasting_inodes || (traits_.is_overlay && node.device() != device_)) {
    return for_this_run(node);
  }
  FileId id{.number = node.number()};
  if (has_kernel_handles_) {
    ShortHandle handle;
    if (!handle.fill(node.fd())) fail_with_errno();
    id.kind = kKernelHandle;
    id.subkind = static_cast<std::uint16_t>(handle.get()->handle_type);
    id.set_detail({handle.detail(), handle.get()->handle_bytes});
  } else if (traits_.is_overlay) {
    // A birth time changes when an overlay copies a file up. From Linux 6.6 it gives a handle that
    // does not, though that is too long to carry.
    if (LongHandle handle; handle.fill_to_compare(node.fd())) {
      const Digest digest = digest_of(handle);
      id.set_detail(std::as_bytes(std::span(digest)));
    }
  } else if ((node.status().stx_mask & STATX_BTIME) != 0) {
    std::array<std::byte, 12> birth{};
    XdrWriter out(birth);
    out.u64(static_cast<std::uint64_t>(node.status().stx_btime.tv_sec));
    out.u32(node.status().stx_btime.tv_nsec);
    id.set_detail(birth);
  }
  return id;
}

/// FUSE's protocol makes a kernel handle unique for as long as the mount lasts, which the tree's
/// own descriptors prolong. The inode number can show that a file was replaced behind FUSE's back.
FileId FileIds::for_this_run(const Node& node) const {
  LongHandle handle;
  if (!handle.fill_any(node.fd()) && errno != EOPNOTSUPP) fail_with_errno();
  std::array<std::byte, FileId::kMaxDetail> detail{};
  XdrWriter out(detail);
  const Digest digest = digest_of(handle, run_);
  out.fixed(std::as_bytes(std::span(digest)));
  out.u64(node.status().file_id);
  {
    const std::scoped_lock lock(mutex_);
    const auto earlier = removed_.find(node.number());
    if (earlier != removed_.end()) earlier->second.is_reused = true;
    out.u64(earlier != removed_.end() ? earlier->second.latest : 0);
  }
  FileId id{.number = node.number(), .kind = kForThisRun};
  id.set_detail(detail);
  return id;
}

void FileIds::note_removed(std::uint64_t number) {
  if (traits_.has_lasting_inodes) return;
  const std::scoped_lock lock(mutex_);
  if (++removals_ % kRemovalsKept == 0) {
    std::erase_if(removed_, [&](const auto& each) {
      return !each.second.is_reused && each.second.latest + kRemovalsKept < removals_;
    });
  }
  if_possible([&] { removed_[number] = {removals_}; });
}

Descriptor FileIds::try_open(const Descriptor& mount, const FileId& id) {
  ShortHandle handle;
  handle.get()->handle_type = id.subkind;
  handle.get()->handle_bytes = id.detail_size;
  std::ranges::copy(id.detail(), handle.detail());
  return Descriptor(open_by_handle_at(mount.get(), handle.get(), O_PATH | O_CLOEXEC));
}

}  // namespace rdmarpc::nfs::posix
